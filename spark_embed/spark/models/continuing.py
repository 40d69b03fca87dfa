"""Going on from an earlier model: its words and counts, and its rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pyspark import Broadcast

from spark_embed.errors import InputError
from spark_embed.settings import MAX_VOCABULARY, DescentSettings
from spark_embed.spark.reading.corpus import Corpus, Encoded
from spark_embed.spark.runtime.blocks import ROWS, RowBlocks, by_group
from spark_embed.spark.runtime.packets import Packet, tally
from spark_embed.spark.runtime.workspace import Settled, Workspace
from spark_embed.spark.tables import stored
from spark_embed.spark.tables.store import open_model
from spark_embed.spark.tables.vocabulary import Vocabulary, most_frequent, sum_by_key

_CARRIED, _WORDS = ROWS + 1, ROWS + 2


def with_old_words(
    space: Workspace, corpus: Corpus, old: Vocabulary, settings: DescentSettings
) -> Corpus:
    """The same text, under a vocabulary of the summed counts."""
    new, encode = corpus.vocabulary.value, corpus.encode
    decayed = np.maximum((old.counts * settings.decay).astype(np.int64), 1)
    both = Packet(0, 0, 0, (old.words, decayed)), Packet(0, 0, 0, (new.words, new.counts))
    words = most_frequent([sum_by_key(both)], settings.max_vocab)
    if len(words) > MAX_VOCABULARY:
        raise InputError(f"Old and new words are over {MAX_VOCABULARY:,}. Set --max-vocab.")
    ids, kept = words.ids(new.words), int((words.ids(old.words) >= 0).sum())
    space.facts.counts.update(
        vocabulary=len(words),
        known_tokens=int(new.counts[ids >= 0].sum()),
        new_words=len(words) - kept,
        evicted_words=len(old) - kept,
    )
    if not space.facts.counts["known_tokens"]:
        raise InputError("No word of the new text is frequent enough to stay. Raise --max-vocab.")
    renumbered = space.broadcast(np.append(ids, np.int32(-1)))  # Unknown words stay -1.

    def encode_again(piece: Packet) -> Encoded:
        ids, lengths, numbers = encode(piece)
        return renumbered.value[ids], lengths, numbers

    return Corpus(corpus.stored, space.broadcast(replace(words, phrases=old.phrases)), encode_again)


def pace(space: Workspace, settings: DescentSettings, words: Vocabulary) -> tuple[float, float]:
    """The first learning rate, and a factor for the random start of new words.

    At the usual rate, a little new text would undo what much old text has taught. Smaller steps
    need a smaller start, or a new word would stay mostly noise.
    """
    share = space.facts.counts["known_tokens"] / words.counts.sum() if settings.init_from else 1
    factor = max(float(share) ** 1.5, 0.1)
    rate = settings.learning_rate or factor * settings.first_rate
    space.facts.chosen["learning_rate"] = rate
    return rate, factor


def starting_rows(
    space: Workspace,
    settings: DescentSettings,
    vocabulary: Broadcast[Vocabulary],
    layouts: Sequence[RowBlocks],
    initial: Callable[[int], Iterable[Packet]],
    places: Mapping[str, tuple[int, int]],
) -> Settled:
    """ROWS packets from `initial`, with an earlier model's rows laid over them.

    `places` gives the side and the first column of each stored matrix that is carried over.
    """
    blocks = max(layout.count for layout in layouts)
    if not settings.init_from:
        return space.settle(space.generate(blocks, initial))
    model = open_model(space.spark, settings.init_from)
    renumbered = space.broadcast(vocabulary.value.ids(Vocabulary.stored(model).words))

    def pack(name: str, ids: np.ndarray, rows: np.ndarray) -> Iterator[Packet]:
        if name == "word":
            yield tally(_WORDS, len(ids))
        if name in places:
            (side, column), ids = places[name], ids if name == "hidden" else renumbered.value[ids]
            kept, count = np.flatnonzero((ids >= 0) & rows.any(axis=1)), layouts[side].count
            for block, at in by_group(ids[kept] % count):
                arrays = ids[kept[at]] // count, rows[kept[at]], np.array([column])
                yield Packet(_CARRIED, block, side, arrays)

    def overlay(block: int, packets: Iterator[Packet]) -> Iterator[Packet]:
        sides = {}
        for kind, _, side, arrays in packets:
            if kind == ROWS:
                sides[side] = arrays[0].copy()
            else:
                within, rows, (column,) = arrays
                sides[side][within, column : column + rows.shape[1]] = rows
        return (Packet(ROWS, block, side, [rows]) for side, rows in sides.items())

    old = stored.parameters(space, model, pack)
    model.expect("vocabulary", old.total(_WORDS))
    fresh = space.generate(blocks, initial).frame
    result = space.settle(space.each_group(fresh.union(old.only(_CARRIED)), overlay))
    old.delete()
    return result
