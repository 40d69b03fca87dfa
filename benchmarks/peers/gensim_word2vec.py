"""gensim's Word2Vec on its fastest path: CORPUS OUTPUT.npz OPTIONS_AS_JSON."""

import json
import os
import sys

import numpy as np
from gensim.models import Word2Vec

corpus, output, options = sys.argv[1:]
model = Word2Vec(corpus_file=corpus, workers=os.cpu_count(), **json.loads(options))
np.savez(output, words=model.wv.index_to_key, vectors=model.wv.vectors)
