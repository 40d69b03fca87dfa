"""PPMI by Spark SQL and MLlib's computeSVD: CORPUS OUTPUT.npz OPTIONS_AS_JSON."""

import json
import sys

import numpy as np
from local_spark import spark
from pyspark.mllib.common import callMLlibFunc
from pyspark.mllib.linalg.distributed import IndexedRowMatrix
from pyspark.sql import Window
from pyspark.sql import functions as F

corpus, output, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
window, dim = options["window"], options["dim"]

lines = spark.read.text(corpus).withColumn("line", F.monotonically_increasing_id())
tokens = lines.select("line", F.posexplode(F.split("value", " ")).alias("position", "word"))
counts = tokens.groupBy("word").count().where("count >= 5 and word != ''")
words = [row.word for row in counts.orderBy(F.desc("count"), "word").collect()]
ids = F.broadcast(spark.createDataFrame(list(enumerate(words)), "w int, word string"))

following = Window.partitionBy("line").orderBy("position")
leads = [F.lead("w", distance).over(following) for distance in range(1, window + 1)]
pairs = tokens.join(ids, "word").select("w", F.array(*leads).alias("next"))
pairs = pairs.select("w", F.posexplode("next").alias("gap", "c")).where("c is not null")
half = pairs.groupBy("w", "c").agg(F.sum(window - F.col("gap")).alias("n"))
cells = half.union(half.select("c", "w", "n")).groupBy("w", "c").agg(F.sum("n").alias("n")).cache()

rows = cells.groupBy("w").agg(F.sum("n").alias("row")).cache()
columns = rows.select(F.col("w").alias("c"), F.pow("row", 0.75).alias("column"))
total = columns.agg(F.sum("column")).first()[0]
pmi = cells.join(F.broadcast(rows), "w").join(F.broadcast(columns), "c")
pmi = pmi.select("w", "c", F.expr(f"ln(n * {total} / (row * column))").alias("pmi")).where(
    "pmi > 0"
)

# The entries stay in the JVM: CoordinateMatrix's constructor would send each through Python.
entries = pmi.selectExpr("bigint(w)", "bigint(c)", "pmi")
java = callMLlibFunc("createCoordinateMatrix", entries, len(words), len(words))
matrix = IndexedRowMatrix(java.toIndexedRowMatrix())
matrix._java_matrix_wrapper._java_model.rows().cache()
factors = matrix.computeSVD(dim, computeU=True)
values, vectors = factors.s.toArray(), np.zeros((len(words), dim), np.float32)
for row in factors.U.rows.collect():
    vectors[row.index] = row.vector.toArray() * np.sqrt(values)
np.savez(output, words=words, vectors=vectors, singular_values=values)
