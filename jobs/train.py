"""For spark-submit, with the arguments of `spark-embed train`."""

import sys

from spark_embed.cli.main import main

main(["train", *sys.argv[1:]])
