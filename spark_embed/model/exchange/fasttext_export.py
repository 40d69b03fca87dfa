"""Writing fastText's .bin. Its readers compose each vector again, and get the stored one."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.corpus.text.tokenized import lookup
from spark_embed.kernels.ngrams import Hasher
from spark_embed.model.exchange import fasttext_layout as layout
from spark_embed.model.query.stored_ngrams import ngrams_of
from spark_embed.storage.folder import Folder, as_matrix
from spark_embed.storage.manifest import vector_length

_BATCH_ROWS = 16_384


def _header(folder: Folder, words: int, tokens: int, hasher: Hasher) -> layout.Header:
    settings = folder.manifest["settings"]
    return layout.Header(
        magic=layout.MAGIC,
        version=layout.VERSION,
        dim=vector_length(folder.manifest),
        **{name: settings.get(name) or 5 for name in ("window", "epochs", "min_count", "negative")},
        word_ngrams=1,
        loss=layout.NEGATIVE_SAMPLING,
        model=layout.CBOW if settings.get("method") == "cbow" else layout.SKIPGRAM,
        **hasher._asdict(),
        rate_interval=100,
        sample=settings.get("sample") or 1.0,  # fastText would drop every word at 0.
        entries=words,
        words=words,
        labels=0,
        tokens=tokens,
        pruned=-1,
    )


def _output_rows(folder: Folder, words: pa.ChunkedArray, dim: int) -> Iterator[np.ndarray]:
    """The context vectors, with which gensim can train on; zeros where there are none that fit."""
    settings = folder.manifest["settings"]
    if (
        settings.get("loss") == "negative"
        and settings["method"] != "nplm"
        and settings["vectors"] == "word"
    ):
        has_vector = (
            lookup(folder.vocabulary()["word"].combine_chunks(), words.combine_chunks()) >= 0
        )
        for batch in folder.batches("parameters", rows=_BATCH_ROWS):
            if len(batch := batch.filter(pc.equal(batch["matrix"], "context"))):
                yield as_matrix(batch["vector"])[has_vector[batch["id"].to_numpy()]]
    else:
        for start in range(0, len(words), _BATCH_ROWS):
            yield np.zeros((min(_BATCH_ROWS, len(words) - start), dim), np.float32)


def write(folder: Folder, renamed: dict[str, str], file: BinaryIO) -> None:
    """The n-grams' rows are in memory; the others come a batch at a time."""
    ngrams, listed = ngrams_of(folder), folder.table("vectors", ["word", "count"])
    hasher, counts = ngrams.hasher if ngrams else Hasher(0, 0, 0), listed["count"].to_pylist()
    header = _header(folder, len(listed), sum(counts), hasher)
    names = [renamed.get(word, word).encode() for word in listed["word"].to_pylist()]
    file.write(layout.HEADER.pack(*header))
    file.writelines(
        b"%b\0%b" % (n, layout.ENTRY.pack(c, 0)) for n, c in zip(names, counts, strict=True)
    )

    file.write(layout.MATRIX.pack(False, header.words + header.buckets, header.dim))
    done = 0
    for batch in folder.batches("vectors", ["vector"], _BATCH_ROWS):
        rows, words = (
            as_matrix(batch["vector"]),
            pa.array(names[done : (done := done + len(batch))]),
        )
        file.write((ngrams.own(words, rows) if ngrams else rows).data)
    for start in range(0, header.buckets, _BATCH_ROWS):
        assert ngrams
        rows = np.zeros((min(_BATCH_ROWS, header.buckets - start), header.dim), np.float32)
        held = slice(*np.searchsorted(ngrams.buckets, np.array([start, start + len(rows)], "i4")))
        rows[ngrams.buckets[held] - start] = ngrams.rows[held]
        file.write(rows.data)

    file.write(layout.MATRIX.pack(False, header.words, header.dim))
    file.writelines(rows.tobytes() for rows in _output_rows(folder, listed["word"], header.dim))
