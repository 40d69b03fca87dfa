"""PecanPy's walks into gensim, as its command does: EDGES.csv OUTPUT.npz OPTIONS_AS_JSON."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec
from pecanpy.pecanpy import FirstOrderUnweighted

edges, output, options = Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3])
(bare := output.with_suffix(".edg")).write_text(edges.read_text().partition("\n")[2])
graph = FirstOrderUnweighted(workers=os.cpu_count())  # its fastest mode
graph.read_edg(str(bare), weighted=False, directed=False, delimiter=",")
walks = graph.simulate_walks(options["walks"], options["walk_length"] - 1)
settings = dict(vector_size=options["dim"], window=options["window"], epochs=options["epochs"])
model = Word2Vec(walks, sg=1, min_count=0, workers=os.cpu_count(), **settings)
np.savez(output, words=model.wv.index_to_key, vectors=model.wv.vectors)
