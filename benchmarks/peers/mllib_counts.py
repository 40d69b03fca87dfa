"""MLlib's RegexTokenizer and CountVectorizer, fitted and applied: CORPUS OUTPUT.npz."""

import sys

import numpy as np
from local_spark import spark
from pyspark.ml.feature import CountVectorizer, RegexTokenizer

corpus, output = sys.argv[1:3]
tokenizer = RegexTokenizer(
    inputCol="value", outputCol="words", pattern=r"[\p{L}\p{M}\p{N}]+", gaps=False
)
words = tokenizer.transform(spark.read.text(corpus))
model = CountVectorizer(inputCol="words", outputCol="counts", minDF=5, vocabSize=1 << 24).fit(words)
model.transform(words).select("counts").write.parquet(output + ".parquet")
np.savez(output, words=model.vocabulary)
