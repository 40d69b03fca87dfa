"""For spark-submit, with the arguments of `spark-embed pmi`."""

import sys

from spark_embed.cli.main import main

main(["pmi", *sys.argv[1:]])
