"""GloVe. CORPUS is lower-case tokens. GLOVE_BINARIES names the folder of Stanford's programs."""

import os
from pathlib import Path

import numpy as np
from harness import Run, compare, main, on_standalone, ours, peer

SHARED = dict(window=10, x_max=10, dim=100, epochs=15)
OURS = dict(method="glove", weighting="harmonic", sample=0, **SHARED)


def _told(run: Run) -> Run:
    print(f"  {run.manifest['counts']['cells']:,} cells, final cost {run.manifest['loss'][-1]:.4f}")
    return run


def speed(corpus: Path) -> None:
    binaries = os.environ["GLOVE_BINARIES"]
    mine = _told(on_standalone(corpus, **OURS))
    stanford = peer("Stanford", "stanford_glove.py", corpus, binaries=binaries, **SHARED)
    saved = np.load(stanford.output)
    print(f"  {int(saved['cells']):,} cells, final cost {saved['cost']:.4f}")
    compare(mine, stanford)


def partitions(corpus: Path) -> None:
    for count in (1, 64):
        _told(ours(f"{count} partitions", corpus, partitions=count, **OURS))


if __name__ == "__main__":
    main(__doc__, speed, partitions)
