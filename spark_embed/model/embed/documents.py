"""The table `documents`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from spark_embed.corpus.carried import Carried
from spark_embed.engine import parquet
from spark_embed.engine.messages import Batches
from spark_embed.engine.workspace import Workspace
from spark_embed.model.embed.pooler import Pooler
from spark_embed.model.query.pooling import Pooling
from spark_embed.storage.folder import as_lists


def save(space: Workspace, pooler: Pooler, pooling: Pooling, carried: Carried) -> None:
    starts, names = zip(*pooler.pieces.sources, strict=True)
    sources = space.broadcast((np.array(starts), pa.array(names)))
    composes = bool(pooler.cut.trained.get("subwords"))

    def rows(received: Iterator[Any]) -> Batches:
        firsts, names = sources.value
        for part, (at, known, composed, vectors) in pool(received):
            source = np.searchsorted(firsts, part.documents[at], "right") - 1
            yield from parquet.batches(
                **carried.columns(part.keys[at]),
                source=names.take(source),
                position=part.documents[at] - firsts[source],
                known_tokens=known,
                **({"composed_tokens": composed} if composes else {}),
                vector=as_lists(vectors),
            )

    counts = ["known_tokens int"] + ["composed_tokens int"] * composes
    schema = [*carried.schema, "source string", "position long", *counts, "vector array<float>"]
    with space.results.stage("embed", announce=False):
        stream, pool = pooler.stream(pooling)
        parquet.save(space, "documents", ", ".join(schema), stream, rows, 32 + 4 * pooler.dim)
