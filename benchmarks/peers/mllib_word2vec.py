"""MLlib's Word2Vec, which is skip-gram with hierarchical softmax: CORPUS OUTPUT.npz OPTIONS."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from local_spark import spark
from pyspark.ml.feature import Word2Vec

corpus, output, options = sys.argv[1:]
text = spark.read.text(corpus).selectExpr("split(value, ' ') as words")
model = Word2Vec(inputCol="words", seed=1, **json.loads(options)).fit(text)
vectors = {row.word: row.vector.toArray() for row in model.getVectors().collect()}
# Scoring wants the frequent words first, and the model keeps no counts.
words = [
    word for word, _ in Counter(Path(corpus).read_text().split()).most_common() if word in vectors
]
np.savez(output, words=words, vectors=np.float32([vectors[word] for word in words]))
