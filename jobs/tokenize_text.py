"""For spark-submit, with the arguments of `spark-embed tokenize`.

Named so that it does not hide Python's own `tokenize` module from the other jobs.
"""

import sys

from spark_embed.cli.main import main

main(["tokenize", *sys.argv[1:]])
