"""For spark-submit, with the arguments of `spark-embed tune`."""

import sys

from spark_embed.cli.main import main

main(["tune", *sys.argv[1:]])
