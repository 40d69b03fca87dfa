"""For spark-submit, with the arguments of `spark-embed combine`."""

import sys

from spark_embed.cli.main import main

main(["combine", *sys.argv[1:]])
