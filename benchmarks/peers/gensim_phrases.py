"""gensim's Phrases, learned and applied: CORPUS OUTPUT.npz OPTIONS_AS_JSON."""

import json
import sys

import numpy as np
from gensim.models.phrases import Phrases
from gensim.models.word2vec import LineSentence

corpus, output, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
phrases = Phrases(LineSentence(corpus), min_count=5)
# gensim multiplies by its number of entries where Mikolov multiplies by the tokens.
phrases.threshold = options["threshold"] * len(phrases.vocab) / phrases.corpus_word_count
frozen, tokens = phrases.freeze(), 0
with open(output + ".txt", "w") as joined:
    for words in frozen[LineSentence(corpus)]:
        joined.write(" ".join(words) + "\n")
        tokens += len(words)
np.savez(output, phrases=list(frozen.phrasegrams), tokens=tokens)
