"""spark-submit jobs/train.py INPUT... --output DIR, with the options of `spark-embed train`."""

import sys

from spark_embed.cli.main import main

main(["train", *sys.argv[1:]])
