"""For spark-submit, with the arguments of `spark-embed cooccur`."""

import sys

from spark_embed.cli.main import main

main(["cooccur", *sys.argv[1:]])
