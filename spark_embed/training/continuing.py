"""Going on from an earlier model: its words and counts, and its rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from spark_embed.config.settings import (
    MAX_VOCABULARY,
    DescentSettings,
    NplmSettings,
    Word2VecSettings,
)
from spark_embed.corpus.corpus import Corpus, Encoded
from spark_embed.corpus.vocabulary import Vocabulary, most_frequent, sum_by_key
from spark_embed.engine.blocks import BlockLayout, RowBlock, by_group
from spark_embed.engine.messages import Message
from spark_embed.engine.output import load_model
from spark_embed.engine.stream import Stream
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.kernels.ngrams import NGRAMS
from spark_embed.kernels.word2vec import huffman
from spark_embed.kernels.word2vec.subwords import Subwords
from spark_embed.model.parameters import NamedRows, read_parameters
from spark_embed.model.subwords import with_own_rows

# Of a row's change, share ** SHARE_POWER stays. At 1 this is the mean by counts; but training
# began at the old row, so its result holds some of the old text already.
SHARE_POWER = 0.6

Places = Mapping[str, tuple[int, int]]  # the matrix and the first column of each stored matrix


def with_old_words(
    space: Workspace, corpus: Corpus, old: Vocabulary, settings: DescentSettings
) -> Corpus:
    """The same text, under a vocabulary of the summed counts."""
    new, encode = corpus.vocabulary.value, corpus.encode
    both = Vocabulary(old.words, _decayed(old, settings)), new
    words = most_frequent([sum_by_key(both)], settings.max_vocab)
    if len(words) > MAX_VOCABULARY:
        raise InputError(f"Old and new words are over {MAX_VOCABULARY:,}. Set --max-vocab.")
    ids, kept = words.ids(new.words), int((words.ids(old.words) >= 0).sum())
    space.results.counts.update(
        {
            "vocabulary": len(words),
            "known_tokens": int(new.counts[ids >= 0].sum()),
            "new_words": len(words) - kept,
            "evicted_words": len(old) - kept,
        }
    )
    if not space.results.counts["known_tokens"]:
        raise InputError("No word of the new text is frequent enough to stay. Raise --max-vocab.")
    renumbered = space.broadcast(np.append(ids, np.int32(-1)))  # Unknown words stay -1.

    def encode_again(piece: Any) -> Encoded:
        ids, lengths, numbers = encode(piece)
        return renumbered.value[ids], lengths, numbers

    return Corpus(corpus.tables, space.broadcast(replace(words, phrases=old.phrases)), encode_again)


def _decayed(old: Vocabulary, settings: DescentSettings) -> np.ndarray:
    return np.maximum((old.counts * settings.decay).astype(np.int64), 1)


class Carried(NamedTuple):
    """For each row of an old matrix."""

    rows: np.ndarray  # its place in the new matrix, or -1
    shares: np.ndarray  # the new text's share of its counts


class _OldRows(Message):
    matrix: int
    block: int
    column: int
    within: np.ndarray
    rows: np.ndarray
    gains: np.ndarray  # how much of each row's change stays


class Continuation:
    """An old model's rows start the training, and are averaged into its result.

    Training alone would forget the old text. A lower rate would not, but would leave new words
    close to everything. So each row keeps as much of its change as the new text's share warrants.
    """

    def __init__(
        self,
        space: Workspace,
        settings: DescentSettings,
        words: Vocabulary,
        subwords: Subwords | None = None,
    ):
        assert settings.init_from
        self._space, self._model = space, load_model(space.spark, settings.init_from)
        old = Vocabulary.stored(self._model)
        ids, self.old_counts = words.ids(old.words), np.zeros(len(words))
        self.old_counts[ids[ids >= 0]] = _decayed(old, settings)[ids >= 0]
        seen = words.counts - self.old_counts
        carried = dict.fromkeys(
            ["word", "context", "word_bias", "context_bias", "output"],
            Carried(ids, (seen / words.counts)[ids]),
        )
        self.tree: huffman.Tree | None = None
        if isinstance(settings, Word2VecSettings) and settings.loss == "hierarchical":
            self.tree, rows = huffman.extend(
                old.tree or huffman.build(old.counts), ids, words.counts
            )
            new, both = (
                huffman.sums_below(self.tree, n) for n in (seen, words.counts.astype(float))
            )
            carried["output"] = Carried(rows, (new / both)[rows])
        if isinstance(settings, NplmSettings):
            share = seen.sum() / words.counts.sum()
            carried["hidden"] = Carried(np.arange(settings.hidden), np.full(settings.hidden, share))
        if subwords:
            new, both = (subwords.totals(counts) for counts in (seen, words.counts))
            carried[NGRAMS] = Carried(subwords.rows, (new / np.maximum(both, 1)).astype("f4"))
        self._old_words = space.broadcast(old) if subwords else None
        self._carried = space.broadcast(carried)

    def start(self, blocks: Stream, layouts: Sequence[BlockLayout], places: Places) -> ScratchTable:
        """`RowBlock`s, with the old rows laid over them."""
        return self._mixed(blocks, layouts, places, trained=False)

    def finish(
        self, blocks: Stream, layouts: Sequence[BlockLayout], places: Places
    ) -> ScratchTable:
        return self._mixed(blocks, layouts, places, trained=True)

    def _mixed(
        self, blocks: Stream, layouts: Sequence[BlockLayout], places: Places, trained: bool
    ) -> ScratchTable:
        space, carried = self._space, self._carried

        def split(old: NamedRows) -> Iterator[_OldRows]:
            ids, shares = (array[old.ids] for array in carried.value[old.name])
            matrix, column = places[old.name]
            kept, count = np.flatnonzero((ids >= 0) & old.rows.any(axis=1)), layouts[matrix].count
            gains = (trained * shares**SHARE_POWER).astype(np.float32)
            for block, at in by_group(ids[kept] % count):
                own = kept[at]
                yield _OldRows(matrix, block, column, ids[own] // count, old.rows[own], gains[own])

        def mix(block: int, parts: Iterator[RowBlock | _OldRows]) -> Iterator[RowBlock]:
            matrices = {}
            for part in parts:
                if isinstance(part, RowBlock):
                    matrices[part.matrix] = part.rows.copy()
                else:
                    rows, old = matrices[part.matrix], part.rows
                    at = part.within, slice(part.column, part.column + old.shape[1])
                    rows[at] = old + part.gains[:, None] * (rows[at] - old)
            return (RowBlock(matrix, block, rows) for matrix, rows in matrices.items())

        tasks = min(space.cores, max(layout.count for layout in layouts))
        with self._model.explained(), ExitStack() as held:
            old = read_parameters(space, self._model)
            if self._old_words:
                stored = self._model.manifest["settings"]
                old = held.enter_context(with_own_rows(space, old, self._old_words, stored))
            both = blocks + old.each(split, _OldRows)
            result = space.materialize(
                both.reduce_by("block", tasks, mix, RowBlock, order=(RowBlock,))
            )
        return result
