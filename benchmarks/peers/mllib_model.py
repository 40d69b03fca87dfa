"""MLlib's Word2VecModel, with the vectors of one of ours: ACTION and its files."""

import json
import sys
import time
from pathlib import Path

from local_spark import spark
from pyspark.ml.feature import Word2Vec, Word2VecModel
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

action, source, *rest = sys.argv[1:]
if action == "convert":
    tiny = spark.createDataFrame([(["a", "b"],)], ["words"])
    Word2Vec(minCount=0, inputCol="words").fit(tiny).save(rest[0])
    vectors = spark.read.parquet(f"{source}/vectors").select("word", "vector")
    vectors.write.mode("overwrite").parquet(f"{rest[0]}/data")
elif action == "synonyms":
    model = Word2VecModel.load(source)
    words = [row.word for row in spark.read.parquet(f"{source}/data").select("word").collect()]
    model.findSynonymsArray(words[0], 10)
    began = time.perf_counter()
    for word in (sample := words[::200]):
        model.findSynonymsArray(word, 10)
    figures = {"seconds": time.perf_counter() - began, "asked": len(sample), "words": len(words)}
    Path(rest[0]).write_text(json.dumps(figures))
elif action == "floor":  # the same job, with no model: one vector for all rows
    text = spark.read.text(rest[0]).selectExpr("split(value, ' ') as words")
    vector = array_to_vector(F.array_repeat(F.size("words") / 7, 100))
    text.select(vector.alias("vector")).write.parquet(rest[1])
else:
    if action == "transform_ours":  # the same program, with the import changed
        from spark_embed.ml import Word2VecModel
    model = Word2VecModel.load(source).setInputCol("words").setOutputCol("vector")
    text = spark.read.text(rest[0]).selectExpr("split(value, ' ') as words")
    model.transform(text).select("vector").write.parquet(rest[1])
