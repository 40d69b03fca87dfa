"""Learning phrases, pass by pass, from exact counts of neighbouring words."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from spark_embed.errors import InputError
from spark_embed.settings import MAX_VOCABULARY, TextSettings
from spark_embed.spark.reading.pieces import COUNTS, PIECE, Pieces, piece_packets
from spark_embed.spark.runtime.blocks import by_group
from spark_embed.spark.runtime.packets import Packet, collect
from spark_embed.spark.runtime.routing import route
from spark_embed.spark.runtime.workspace import Workspace
from spark_embed.spark.tables.vocabulary import build_vocabulary, sum_by_key
from spark_embed.text.phrases import Joiner, Pairs, scores
from spark_embed.text.tokenized import Tokenized
from spark_embed.text.tokenizer import Tokenizer


def learn(space: Workspace, pieces: Pieces, settings: TextSettings) -> tuple[Pieces, pa.Table]:
    """The pieces with their phrases joined, and the table of phrases."""
    connectors, tables = Tokenizer(settings).connectors, []
    for number in range(1, settings.phrases + 1):
        found = _score(space, pieces, settings, connectors)
        tables.append(found.add_column(0, "pass", pa.array(np.full(len(found), number, np.int32))))
        if not len(found):
            break
        pieces = join(space, pieces, Joiner(found, connectors))
    return pieces, pa.concat_tables(tables)


def _score(
    space: Workspace, pieces: Pieces, settings: TextSettings, connectors: list[str]
) -> pa.Table:
    floor, reducers = settings.phrase_min_count, space.cores
    frequent = replace(settings, min_count=min(floor, settings.min_count), max_vocab=None)
    vocabulary = space.broadcast(build_vocabulary(space, pieces.packets.only(COUNTS), frequent))
    pairs = space.broadcast(Pairs(vocabulary.value.words, connectors))
    tokens = space.facts.counts["tokens"]

    def count(piece: Packet) -> Iterator[Packet]:
        codes, counts = np.unique(pairs.value.find(Tokenized(*piece.arrays))[2], return_counts=True)
        for group, rows in by_group(np.add(*pairs.value.ends(codes)) % reducers):
            yield Packet(0, group, 0, (codes[rows], counts[rows]))

    def reduce(group: int, parts: Iterator[Packet]) -> Iterator[Packet]:
        table = sum_by_key(parts)
        codes, both = table["key"].to_numpy(), table["count"].to_numpy()
        codes, both = codes[both >= floor], both[both >= floor]
        left, right = (vocabulary.value.counts[ids] for ids in pairs.value.ends(codes))
        score = scores(settings.phrase_score, both, left, right, tokens, floor)
        kept = score > settings.threshold
        if kept.sum() * reducers > MAX_VOCABULARY:
            raise InputError(
                f"There are over {MAX_VOCABULARY:,} phrases. Raise --phrase-threshold."
            )
        yield Packet(0, group, 0, (codes[kept], both[kept], score[kept]))

    counted = space.each(route(pieces.packets.only(PIECE), reducers), count).frame
    parts = [part.arrays for part in collect(space.each_group(counted, reduce).frame)]
    nothing = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
    codes, both, score = map(np.concatenate, zip(nothing, *parts, strict=True))
    order = np.lexsort((codes, -score))
    return pa.table(
        {**pairs.value.spell(codes[order]), "count": both[order], "score": score[order]}
    )


def join(space: Workspace, pieces: Pieces, joiner: Callable[[Tokenized], Tokenized]) -> Pieces:
    shared, reducers = space.broadcast(joiner), space.cores

    def of_piece(piece: Packet) -> Iterator[Packet]:
        return piece_packets(piece.group, shared.value(Tokenized(*piece.arrays)), reducers)

    joined = space.settle(space.each(route(pieces.packets.only(PIECE), reducers), of_piece))
    pieces.packets.delete()
    return replace(pieces, packets=joined)
