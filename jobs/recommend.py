"""For spark-submit, with the arguments of `spark-embed recommend`."""

import sys

from spark_embed.cli.main import main

main(["recommend", *sys.argv[1:]])
