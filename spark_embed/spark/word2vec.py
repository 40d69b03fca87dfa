"""Training of the word2vec family: plan the rounds, run them, and watch the loss."""

from collections.abc import Iterator

import numpy as np

from spark_embed.errors import diverged, no_pairs
from spark_embed.kernels import schedule
from spark_embed.kernels.lanes import padded
from spark_embed.kernels.models import INPUT
from spark_embed.kernels.network import initial_rows, matrix_shapes
from spark_embed.progress import Meter
from spark_embed.settings import Word2VecSettings
from spark_embed.spark import shards
from spark_embed.spark.blocks import ROWS, RowBlocks
from spark_embed.spark.corpus import Corpus
from spark_embed.spark.model_tables import NamedRows, save_model
from spark_embed.spark.packets import Packet
from spark_embed.spark.rounds import EFFORT, RoundJob
from spark_embed.spark.workspace import Workspace


def train(space: Workspace, corpus: Corpus, settings: Word2VecSettings) -> None:
    counts = corpus.vocabulary.value.counts
    plan = schedule.plan(settings, int(counts.sum()), space.cores)
    space.chosen.update(
        partitions=plan.replicas, rounds=len(plan.rounds), learning_rate=plan.first_rate
    )
    shapes = matrix_shapes(settings, len(counts))
    layouts = [RowBlocks.sized(rows, dim) for _, rows, dim in shapes]

    def initial(block: int) -> Iterator[Packet]:
        for side, (layout, (_, _, dim)) in enumerate(zip(layouts, shapes, strict=True)):
            if block < layout.count:
                rows = initial_rows(settings.seed, side, layout.ids(block), dim)
                yield Packet(ROWS, block, side, [np.pad(rows, [(0, 0), (0, padded(dim) - dim)])])

    def finished(block: Packet) -> Iterator[NamedRows]:
        side, ids = block.part, layouts[block.part].ids(block.group)
        rows = block.arrays[0][:, : shapes[side].dim]
        if side == INPUT:
            trained = (rows != initial_rows(settings.seed, side, ids, settings.dim)).any(
                axis=1, keepdims=True
            )
            rows = np.where(trained, rows, 0)
        yield shapes[side].name, ids, rows

    with space.stopwatch.stage("encode"):
        text = shards.deal(space, corpus, plan.shards, settings)
    with space.stopwatch.stage("train"):
        model = space.settle(space.generate(max(layout.count for layout in layouts), initial))
        meter, losses = Meter(int(counts.sum()) * settings.epochs, "tokens"), []
        shared_counts = space.broadcast(counts)
        for number, current in enumerate([plan.warm_start, *plan.rounds]):
            if current is None:
                continue
            job = RoundJob(settings, shared_counts, layouts, plan, current, space.cores)
            previous, model = model, job.run(space, model, text)
            previous.delete()
            efforts = np.array([packet.arrays[0] for packet in model.collect(EFFORT)])
            (total, predictions, _, tokens), untrained = efforts[:, :4].sum(axis=0), efforts[0, 4]
            loss = total / max(predictions, 1)
            label = f"round {number}/{len(plan.rounds)}" if number else "warm start"
            meter.advance(int(tokens), label, loss)
            if not loss < untrained * (1.1 if current is plan.rounds[-1] else 3):
                raise diverged(f"the loss rose from {untrained:.3g} to {loss:.3g}")
            losses.append(round(loss, 6) if predictions else None)
        if not any(losses):
            raise no_pairs()
    space.results["loss"] = losses[-len(plan.rounds) :]
    save_model(space, corpus.vocabulary, model.only(ROWS), finished, settings)
