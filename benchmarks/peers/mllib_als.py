"""MLlib's implicit ALS, from a Parquet log of integer ids to a top-10 table: LOG OUTPUT OPTIONS.

It gets the same treatment as ours: the items that a user has seen are left out.
"""

import json
import sys

from local_spark import spark
from pyspark.ml.recommendation import ALS
from pyspark.sql import Window
from pyspark.sql import functions as F

log, output, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
ratings = spark.read.parquet(log).groupBy("user", "item").agg(F.count("*").alias("rating"))
model = ALS(implicitPrefs=True, seed=1, **options["als"]).fit(ratings)
lists = model.recommendForAllUsers(options["candidates"])
rows = lists.select("user", F.inline("recommendations")).join(ratings, ["user", "item"], "anti")
rank = F.row_number().over(Window.partitionBy("user").orderBy(F.desc("rating")))
rows.select(F.col("user").alias("group"), rank.alias("rank"), "item").where(
    "rank <= 10"
).write.parquet(output)
