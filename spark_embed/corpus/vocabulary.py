"""Exact word counts, and the ids that follow from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from spark_embed.config.settings import MAX_VOCABULARY, TextSettings
from spark_embed.corpus.sums import Counts as Counts
from spark_embed.corpus.sums import sum_by_key as sum_by_key
from spark_embed.corpus.sums import summed
from spark_embed.corpus.text import phrases, shortage
from spark_embed.corpus.text.tokenized import lookup
from spark_embed.engine import parquet
from spark_embed.engine.adapter import Shared
from spark_embed.engine.messages import Message
from spark_embed.engine.output import Output
from spark_embed.engine.stream import Stream
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.storage.manifest import SCHEMAS

if TYPE_CHECKING:  # It imports Numba, which would delay each worker that only reads text.
    from spark_embed.kernels.word2vec.huffman import Tree

_SLACK = 1000  # words


@dataclass(frozen=True)
class Vocabulary:
    """Word i is the i-th most frequent; ties go by the words' UTF-8 bytes."""

    words: pa.StringArray
    counts: np.ndarray  # int64
    phrases: pa.Table | None = None  # how new text is joined into these words
    tree: "Tree | None" = None  # of a continued hierarchical softmax

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def table(self) -> pa.Table:
        return pa.table({"key": self.words, "count": self.counts})

    @staticmethod
    def stored(output: Output, name: str = "vocabulary") -> "Vocabulary":
        from spark_embed.kernels.word2vec.huffman import Tree

        table = output.table(name)
        found = most_frequent([pa.table({"key": table["word"], "count": table["count"]})])
        tree = Tree.from_table(output.table("tree")) if output.has("tree") else None
        return (
            replace(found, phrases=output.phrases(), tree=tree) if name == "vocabulary" else found
        )

    def as_state(self, name: str) -> dict[str, pa.Table | None]:
        """For a checkpoint."""
        return {name: self.table, f"{name}_phrases": self.phrases}

    @staticmethod
    def from_state(state: dict[str, Any], name: str) -> "Vocabulary":
        words, phrases = state[name], state[f"{name}_phrases"]
        return Vocabulary(words["key"].combine_chunks(), words["count"].to_numpy(), phrases)

    def ids(self, words: pa.Array) -> np.ndarray:
        """-1 for an unknown word."""
        return lookup(words, self.words)


class _Kept(Message):
    """A group's share of the vocabulary."""

    tokens: int
    distinct: int
    words: pa.Array
    counts: np.ndarray
    cut: int  # the row of its last new word, if it left rarer ones out; or else -1
    top_words: pa.Array  # These explain a vocabulary that is too small.
    top_counts: np.ndarray


def count_words(words: pa.Array, ids: np.ndarray, is_context: bool = False) -> Iterator[Counts]:
    """Count indices into `words`, which are distinct."""
    yield Counts(0, words, np.bincount(ids, minlength=len(words)), is_context)


def most_frequent(tables: Iterable[pa.Table], limit: int | None = None) -> Vocabulary:
    table = pa.concat_tables(tables).sort_by([("count", "descending"), ("key", "ascending")])
    return Vocabulary(table["key"][:limit].combine_chunks(), table["count"][:limit].to_numpy())


def build_vocabulary(
    space: Workspace,
    counts: Stream,
    groups: int,
    settings: TextSettings,
    known: pa.Array | None = None,
) -> Vocabulary:
    """Sum what `count_words` gave. Only the words that stay reach the driver.

    `known` words stay however rare they are, and the caller applies --max-vocab.
    """
    limit = settings.max_vocab or MAX_VOCABULARY + 1
    old = space.broadcast(pa.array([], pa.string()) if known is None else known)

    def best(share: int, table: pa.Table) -> _Kept:
        seen, is_old = table["count"].to_numpy(), lookup(table["key"], old.value) >= 0
        fresh = most_frequent([table.filter((seen >= settings.min_count) & ~is_old)], share)
        kept = most_frequent([fresh.table, table.filter(is_old & (seen > 0))])
        top = kept if len(kept) >= 2 else most_frequent([table.filter(seen > 0)], 2)
        totals = int(seen.sum()), int(np.count_nonzero(seen))
        cut = int(kept.ids(fresh.words[-1:])[0]) if len(fresh) == share < limit else -1
        return _Kept(*totals, kept.words, kept.counts, cut, top.words[:2], top.counts[:2])

    # The hash spreads the best words evenly, so a group gives little more than its share.
    for share in min(limit, 5 * limit // (4 * groups) + _SLACK), limit:
        parts = summed(counts, lambda part: part, groups, partial(best, share), _Kept).collect(
            _Kept
        )
        tokens, distinct = sum(part.tokens for part in parts), sum(part.distinct for part in parts)
        if not tokens:
            raise shortage.no_words(settings)
        tables = (Vocabulary(part.words, part.counts).table for part in parts)
        vocabulary = most_frequent(tables, limit if known is None else None)
        lasts = [part.words[part.cut].as_py() for part in parts if part.cut >= 0]
        if not lasts or not np.any(lookup(pa.array(lasts), vocabulary.words[:limit]) >= 0):
            break  # What the groups left out is rarer than `limit` others.
    if len(vocabulary) > MAX_VOCABULARY:
        raise InputError(
            f"The vocabulary has over {MAX_VOCABULARY:,} words. "
            "Raise --min-count or set --max-vocab."
        )
    if len(vocabulary) < 2:
        top = most_frequent(
            (Vocabulary(part.top_words, part.top_counts).table for part in parts), 2
        )
        counted = list(zip(top.words.to_pylist(), top.counts.tolist(), strict=True))
        raise shortage.too_few_words(counted, tokens, settings)
    space.results.counts.update(
        {"tokens": tokens, "distinct_words": distinct, "vocabulary": len(vocabulary)}
    )
    space.results.counts["known_tokens"] = int(vocabulary.counts.sum())
    return vocabulary


def save_vocabularies(
    space: Workspace, words: Shared[Vocabulary], contexts: Shared[Vocabulary] | None = None
) -> None:
    """The contexts get a table only if they have a vocabulary of their own.

    These are the last tables of their folder.
    """
    save = partial(parquet.save_held, space)
    for name, shared in ("vocabulary", words), ("contexts", contexts is not words and contexts):
        if shared:
            ids = np.arange(len(own := shared.value), dtype=np.int32)
            table = pa.table({"id": ids, "word": own.words, "count": own.counts})
            save(name, SCHEMAS["vocabulary"], table)
    if words.value.phrases is not None:
        save("phrases", phrases.SCHEMA, words.value.phrases)
    if words.value.tree:
        from spark_embed.kernels.word2vec import huffman

        save("tree", huffman.SCHEMA, words.value.tree.table())
    parquet.record_files(space)


def load_vocabularies(
    space: Workspace, output: Output
) -> tuple[Shared[Vocabulary], Shared[Vocabulary]]:
    """Of the words and of the contexts; as a rule, one broadcast twice."""
    words = space.broadcast(Vocabulary.stored(output))
    if not output.has("contexts"):
        return words, words
    return words, space.broadcast(Vocabulary.stored(output, "contexts"))
