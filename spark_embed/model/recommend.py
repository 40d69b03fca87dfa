"""The table `recommendations`. Each worker holds the items, and the histories stream past."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from spark_embed.config.events import ChoiceSettings
from spark_embed.config.settings import RecommendSettings
from spark_embed.corpus import documents
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.numbering import numbers
from spark_embed.corpus.pieces import Piece
from spark_embed.engine import cost, parquet
from spark_embed.engine.messages import Batches, Message
from spark_embed.engine.output import Output
from spark_embed.engine.workspace import Workspace
from spark_embed.model.query.recommender import Catalogue, Recommender
from spark_embed.model.query.stored_tokenizer import tokenizer_of
from spark_embed.progress import log

SCHEMA = "group string, rank int, item string, score float, popular boolean"


class _Lists(Message):
    groups: pa.Array
    items: np.ndarray
    scores: np.ndarray
    is_popular: np.ndarray


class _Tally(Message):
    rows: int
    popular: int


def save(
    space: Workspace,
    model: Output,
    source: Documents,
    settings: RecommendSettings,
    allowed: list[str] | None,
) -> None:
    catalogue, top = Catalogue.stored(model), settings.top
    space.check_memory(cost.READER_BYTES + 2 * catalogue.words.nbytes, space.cores)
    recommender = Recommender(catalogue, ChoiceSettings.within(vars(settings)), allowed)
    pieces = documents.for_model(space, source, settings, model.manifest["settings"])
    shared, numbering = space.broadcast(recommender), space.broadcast(pieces.numbering)
    items = space.broadcast(catalogue.items)
    joiner = space.broadcast(tokenizer_of(model)) if model.has("phrases") else None

    def rank(piece: Piece) -> Iterator[Message]:
        text = joiner.value.joined(piece.text) if joiner else piece.text
        positions = pa.array(numbers(numbering.value[piece.piece])).cast(pa.string())
        groups = piece.keys.field("id") if len(piece.keys) else positions
        _, *columns = zip(*shared.value(text, top), strict=True)
        found, scores, is_popular = map(np.concatenate, columns)
        yield _Lists(groups, found.astype(np.int32), scores, is_popular)
        yield _Tally(int(np.isfinite(scores).sum()), int(is_popular.sum()))

    def rows(received: Iterator[_Lists]) -> Batches:
        for lists in received:
            groups, places = np.nonzero(is_there := np.isfinite(lists.scores))
            yield from parquet.batches(
                group=lists.groups.take(groups),
                rank=places.astype(np.int32) + 1,
                item=items.value.take(lists.items[is_there]),
                score=lists.scores[is_there],
                popular=lists.is_popular[groups],
            )

    with space.results.stage("rank"):
        ranked = space.materialize(pieces.only(Piece).each(rank, _Lists, _Tally), _Tally)
    counts, tallies = space.results.counts, ranked.reported(_Tally)
    counts["recommendations"] = sum(tally.rows for tally in tallies)
    counts["popular_lists"] = sum(tally.popular for tally in tallies)
    if counts["popular_lists"] == counts["documents"]:
        log.warning("No history has an item that the model knows. Check the columns and the ids.")
    with space.results.stage("write"):
        parquet.save(space, "recommendations", SCHEMA, ranked.only(_Lists), rows)
        parquet.record_files(space)
