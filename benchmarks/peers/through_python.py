"""Our own Python interfaces, for timing: CORPUS OUTPUT OPTIONS_AS_JSON."""

import json
import os
import sys

import spark_embed

corpus, output, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
if options.pop("interface") == "function":
    spark_embed.train(corpus, output, **options)
else:
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has the settings.
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.getOrCreate()
    else:
        from local_spark import spark

    from spark_embed.ml import Cbow, Word2Vec
    from spark_embed.ml.params import param_name

    estimator = Cbow if options.pop("method", None) == "cbow" else Word2Vec
    params = {param_name(name): value for name, value in options.items()}
    estimator(inputCol="value", **params).fit(spark.read.text(corpus)).save(output)
