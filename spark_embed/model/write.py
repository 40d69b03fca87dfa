"""The Parquet tables of a model, in the order of the vocabulary."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from spark_embed.config.settings import ModelSettings
from spark_embed.corpus.vocabulary import Vocabulary, load_vocabularies, save_vocabularies
from spark_embed.engine import parquet
from spark_embed.engine.adapter import Shared
from spark_embed.engine.blocks import BLOCK_BYTES, by_group
from spark_embed.engine.messages import Batches, Message
from spark_embed.engine.output import Output, load_model
from spark_embed.engine.stream import Stream
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError, diverged
from spark_embed.kernels.ngrams import NGRAMS
from spark_embed.model import align
from spark_embed.model.mixing import final_vectors
from spark_embed.model.parameters import (
    STORED,
    NamedRows,
    by_range,
    in_order,
    read_parameters,
    read_vectors,
)
from spark_embed.progress import log
from spark_embed.storage.folder import as_lists
from spark_embed.storage.manifest import SCHEMAS

FILE_BYTES = 64 << 20


class _Trained(Message):
    words: int


def save_model(
    space: Workspace,
    vocabulary: Shared[Vocabulary],
    blocks: Stream,
    finish: Callable[[Any], Iterable[NamedRows]],
    settings: ModelSettings,
    contexts: Shared[Vocabulary] | None = None,
) -> None:
    """Write the model's tables, from what `finish` makes of each block."""
    words, contexts = len(vocabulary.value), contexts or vocabulary
    longest = max(words, len(contexts.value))
    ngrams, buckets = space.results.counts.get("ngrams", 0), getattr(settings, "buckets", 0)
    size = 4 * max(longest, ngrams // 2) * settings.dim
    files = max(math.ceil(size / FILE_BYTES), min(space.cores, math.ceil(size / BLOCK_BYTES)))

    def file_of(ids: np.ndarray, end: int = longest) -> np.ndarray:
        return np.minimum(ids.astype(np.int64) * files // end, files - 1)

    def split(block: Message) -> Iterator[NamedRows]:
        for named in finish(block):
            rows = named.rows.astype(np.float32, copy=False)
            if not np.isfinite(rows).all():
                raise diverged("the vectors are not finite")
            for file, part in by_group(
                file_of(named.ids, buckets if named.name == NGRAMS else longest)
            ):
                yield NamedRows(named.name, named.ids[part], rows[part], file)

    def gather(file: int, parts: Iterator[NamedRows]) -> Iterator[Message]:
        whole = [in_order(members) for _, members in groupby(parts, attrgetter("name"))]
        yield from whole
        yield from (_Trained(int(p.rows.any(axis=1).sum())) for p in whole if p.name == "word")
        yield from align.pairs(next(by_range(whole)), settings.vectors, last_anchor)

    def parameters(parts: Iterator[NamedRows]) -> Batches:
        for part in map(turned, parts) if turned else parts:
            names = pa.repeat(part.name, len(part.ids))
            yield from parquet.batches(matrix=names, id=part.ids, vector=as_lists(part.rows))

    def ngram_rows(parts: Iterator[NamedRows]) -> Batches:
        for part in map(turned, parts) if turned else parts:
            yield from parquet.batches(bucket=part.ids, vector=as_lists(part.rows))

    def vectors(parts: Iterator[NamedRows]) -> Batches:
        for matrices in by_range(map(turned, parts) if turned else parts):
            if "word" in matrices:
                ids, rows = final_vectors(matrices, settings.vectors)
                words, counts = vocabulary.value.words.take(ids), vocabulary.value.counts[ids]
                yield from parquet.batches(word=words, count=counts, vector=as_lists(rows))

    with space.results.stage("write"):
        parts, last_anchor, turned = blocks.each(split, NamedRows), -1, None
        if reference := settings.align_to and load_model(space.spark, settings.align_to, False):
            last_anchor = align.last_anchor(vocabulary.value, reference)
            parts += read_vectors(space, reference, vocabulary, file_of)
        reports = _Trained, align.Pairs
        gathered = parts.reduce_by("group", files, gather, NamedRows, *reports, order=("name",))
        ranges = space.materialize(gathered, *reports)  # a task for each file
        trained = space.results.counts["vectors"] = sum(t.words for t in ranges.reported(_Trained))
        if not trained:
            raise InputError("No word was trained. Add text or epochs, or set --sample 0.")
        if trained < words:
            log.warning(
                "%d words have no context to learn from, and get no vector.", words - trained
            )
    if reference:
        with space.results.stage("align"):
            turned = align.align(space, vocabulary, ranges, reference, settings)
    with space.results.stage("write", announce=False):
        own = ranges.only(NamedRows).where(~F.col("name").isin(STORED, NGRAMS))
        schema = "matrix string, id int, vector array<float>"
        parquet.save(space, "parameters", schema, own, parameters)
        mixed = own.where(F.col("name") == "word") if settings.vectors == "word" else own
        parquet.save(space, "vectors", SCHEMAS["vectors"], mixed, vectors)
        if ngrams:
            rows = ranges.only(NamedRows).where(F.col("name") == NGRAMS)
            parquet.save(space, NGRAMS, SCHEMAS[NGRAMS], rows, ngram_rows)
        save_vocabularies(space, vocabulary, contexts)


def recombine(space: Workspace, model: Output, settings: ModelSettings) -> None:
    """Write a stored model again, with another mix of its matrices or another alignment."""
    with space.results.stage("read"):
        blocks = read_parameters(space, model)
        words, contexts = load_vocabularies(space, model)
    with model.explained():
        save_model(space, words, blocks, lambda named: [named], settings, contexts)
