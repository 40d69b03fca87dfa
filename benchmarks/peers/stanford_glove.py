"""Stanford's four programs, from the folder in `binaries`: CORPUS OUTPUT.npz OPTIONS_AS_JSON."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

corpus, output, options = Path(sys.argv[1]).absolute(), Path(sys.argv[2]), json.loads(sys.argv[3])
binaries, folder, dim = Path(options["binaries"]).absolute(), output.parent, options["dim"]


def run(program, arguments, source, target):
    with open(folder / source, "rb") as stdin, open(folder / target, "wb") as stdout:
        command = [binaries / program, *arguments.split()]
        pipes = dict(stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
        return subprocess.run(command, cwd=folder, check=True, **pipes).stderr.decode()


run("vocab_count", "-min-count 5", corpus, "words")
run("cooccur", f"-memory 4 -vocab-file words -window-size {options['window']}", corpus, "cells")
run("shuffle", "-memory 4 -seed 1", "cells", "shuffled")
settings = f"-x-max {options['x_max']} -iter {options['epochs']} -vector-size {dim} -seed 1"
files = "-input-file shuffled -vocab-file words -save-file model -binary 1"
log = run("glove", f"{settings} {files} -threads {os.cpu_count()}", os.devnull, "log")

words = [line.split()[0] for line in (folder / "words").read_text().splitlines()]
vectors = np.fromfile(folder / "model.bin").reshape(2, len(words), dim + 1)[:, :, :dim].mean(axis=0)
cells, cost = (folder / "cells").stat().st_size // 16, float(re.findall(r"cost: (\S+)", log)[-1])
np.savez(output, words=words, vectors=np.float32(vectors), cells=cells, cost=cost)
