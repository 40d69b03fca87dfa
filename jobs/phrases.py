"""For spark-submit, with the arguments of `spark-embed phrases`."""

import sys

from spark_embed.cli.main import main

main(["phrases", *sys.argv[1:]])
