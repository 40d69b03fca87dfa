"""Training of the word2vec family, from a corpus to a model's tables.

In a round, the owners of the model's blocks serve rows to the replicas, the replicas train, and
the owners merge their deltas. That is one job with two exchanges. The driver sees only the loss.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pyspark.sql import functions as F

from spark_embed.config.settings import Word2VecSettings
from spark_embed.corpus.corpus import Corpus
from spark_embed.engine.adapter import Shared
from spark_embed.engine.blocks import RowBlock
from spark_embed.engine.stream import Stream
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.workspace import Workspace
from spark_embed.kernels.ngrams import Hasher
from spark_embed.kernels.windows import keep_probabilities
from spark_embed.kernels.word2vec.models import INPUT, NGRAM
from spark_embed.kernels.word2vec.network import Words, initial_rows
from spark_embed.kernels.word2vec.schedule import Round, Schedule
from spark_embed.kernels.word2vec.subwords import Subwords
from spark_embed.model.parameters import NamedRows
from spark_embed.model.subwords import composed
from spark_embed.model.write import save_model
from spark_embed.training.continuing import Continuation
from spark_embed.training.word2vec import routing
from spark_embed.training.word2vec.blocks import Curvature, Delta, RoundStats, ServedRows
from spark_embed.training.word2vec.estimate import Estimate
from spark_embed.training.word2vec.monitor import Monitor
from spark_embed.training.word2vec.owners import MergeAndServe, Ownership
from spark_embed.training.word2vec.replicas import TrainReplicas


def train(space: Workspace, corpus: Corpus, settings: Word2VecSettings) -> None:
    vocabulary, results = corpus.vocabulary, space.results
    subwords, counts = None, vocabulary.value.counts
    if hasher := Hasher.of(vars(settings)):
        kept = counts * keep_probabilities(counts, settings.sample, counts.sum())
        subwords = Subwords.of(vocabulary.value.words, hasher, kept)
        results.counts["ngrams"] = len(subwords.buckets)
    earlier = None
    if settings.init_from:
        earlier = Continuation(space, settings, vocabulary.value, subwords)
    if earlier and earlier.tree:
        vocabulary = space.broadcast(replace(vocabulary.value, tree=earlier.tree))
    old_counts = earlier.old_counts if earlier else None
    words = Words.of(settings, vocabulary.value.counts, vocabulary.value.tree, old_counts)
    first_context = len(corpus.sides[0].value) if corpus.sides else 0
    words = words._replace(first_context=first_context)
    tokens, ngrams = results.counts["known_tokens"], results.counts.get("ngrams", 0)
    estimate = Estimate(settings, words, tokens, space.threads, ngrams)
    # A run that resumes on other cores keeps the replicas that it began with.
    schedule = estimate.schedule(space.cores, results.settings.get("partitions"))
    results.settings.update(
        partitions=schedule.replicas,
        epochs=schedule.epochs,
        rounds=len(schedule.rounds),
        learning_rate=schedule.rounds[0].rates[0],
    )
    space.check_memory(estimate.task_bytes(schedule, space.cores), schedule.replicas)
    shapes, layouts = estimate.shapes, estimate.layouts

    def initial(matrix: int, block: int) -> RowBlock:
        ids = layouts[matrix].ids(block)
        return RowBlock(matrix, block, initial_rows(settings.seed, shapes[matrix], ids))

    def finished(block: RowBlock) -> Iterator[NamedRows]:
        ids, rows = layouts[block.matrix].ids(block.block), block.rows
        if block.matrix == INPUT:  # A word that never moved has learned nothing.
            moved = rows != initial_rows(settings.seed, shapes[INPUT], ids)
            rows = np.where(moved.any(axis=1, keepdims=True), rows, 0)
        elif block.matrix == NGRAM and (own := shared.value.subwords):
            ids = own.buckets[ids]
        if first_context:
            is_own = (ids < first_context) == (block.matrix == INPUT)
            ids, rows = ids[is_own] - first_context * (block.matrix != INPUT), rows[is_own]
        yield NamedRows(shapes[block.matrix].name, ids, rows)

    shared = space.broadcast(words._replace(subwords=subwords))
    with results.stage("encode"):
        text = routing.deal(space, corpus, schedule, settings)
        routes = routing.routing_table(space, text, schedule, settings, shared, layouts)
    places = {shape.name: (matrix, 0) for matrix, shape in enumerate(shapes)}
    start, done = None, 0
    if saved := space.restore("round", RowBlock):
        start, done = saved[0][0], saved[1]["done"]
    elif earlier:
        blocks = Ownership(layouts, 1, 1).blocks
        fresh = space.generate(len(blocks), lambda number: [initial(*blocks[number])], RowBlock)
        start = earlier.start(fresh, layouts, places)
    rounds = _Rounds(space, settings, shared, estimate, schedule, text, routes, initial)
    model = rounds.run(start, done)
    space.release(routes)
    model = earlier.finish(model, layouts, places) if earlier else model
    if corpus.sides:
        return save_model(space, corpus.sides[0], model, finished, settings, corpus.sides[1])
    if not subwords:
        return save_model(space, vocabulary, model, finished, settings)
    with composed(space, model.each(finished, NamedRows), vocabulary, vars(settings)) as rows:
        space.release(model)
        save_model(space, vocabulary, rows, lambda named: [named], settings)


class _Planned(NamedTuple):
    round: Round
    tasks: int  # that run its replicas
    ownership: Ownership


@dataclass(frozen=True)
class _Rounds:
    space: Workspace
    settings: Word2VecSettings
    words: Shared[Words]
    estimate: Estimate
    schedule: Schedule
    text: Stream
    routes: Stream
    initial: Callable[[int, int], RowBlock]

    def run(self, start: ScratchTable | None, done: int) -> ScratchTable:
        """The rounds after the first `done`. Without a `start`, the model is new."""
        space, rounds = self.space, (*self.schedule.warm_start, *self.schedule.rounds)
        monitor = Monitor(space.results, self.schedule, self.estimate.untrained_loss, done)
        with space.results.stage("train"):
            first = self._planned(rounds[done])
            model = self._merge(start, first.ownership, first)
        if start:
            space.release(start)
        current: _Planned | None = first
        while current:
            done, previous = done + 1, model
            upcoming = self._planned(rounds[done]) if done < len(rounds) else None
            with space.results.stage("train", announce=False):
                deltas = self._train(model.only(ServedRows), current)
                model = self._merge(deltas + model.only(RowBlock), current.ownership, upcoming)
            space.release(previous)
            monitor.record(current.round, model.reported(RoundStats)[0], current.tasks)
            if current := upcoming:
                space.checkpoint("round", model.keeping(RowBlock), done=done)
        monitor.finish()
        return model.keeping(RowBlock)

    def _planned(self, current: Round) -> _Planned:
        """On the cores that there are now."""
        tasks, owners = self.estimate.tasks(self.schedule, current, self.space.cores)
        return _Planned(current, tasks, Ownership(self.estimate.layouts, owners, current.replicas))

    def _train(self, served: Stream, planned: _Planned) -> Stream:
        (current, tasks, ownership), shards = planned, self.schedule.shards
        text = self._read_in(current, self.text).with_key("task", F.col("shard") % current.replicas)
        task = TrainReplicas(
            self.settings, self.words, ownership, shards, current, self.space.threads
        )
        return (served + text).exchange("task", tasks).map(task, Delta, Curvature, RoundStats)

    def _merge(
        self, received: Stream | None, ownership: Ownership, upcoming: _Planned | None
    ) -> ScratchTable:
        """The model with any deltas merged in, and the rows for the upcoming round."""
        task = MergeAndServe(ownership, initial=None if received else self.initial)
        if upcoming:
            routes = self._read_in(upcoming.round, self.routes)
            received = received + routes if received else routes
            task = replace(task, replicas=upcoming.round.replicas, tasks=upcoming.tasks)
        assert received
        owned = received.exchange(
            ownership.owner(F.col("matrix"), F.col("block")), ownership.owners
        )
        return self.space.materialize(owned.map(task, RowBlock, ServedRows, RoundStats), RoundStats)

    def _read_in(self, current: Round, by_shard: Stream) -> Stream:
        """Those of the shards that the round reads. Plain ranges let Parquet skip the rest."""
        count, shard = self.schedule.shards, F.col("shard")
        if current.stop - current.start >= count:
            return by_shard
        first, last = current.start % count, (current.stop - 1) % count
        after, before = shard >= first, shard <= last
        return by_shard.where(after & before if first <= last else after | before)
