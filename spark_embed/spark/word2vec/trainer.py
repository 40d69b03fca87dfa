"""Training of the word2vec family, from a corpus to a model's tables."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spark_embed.kernels.lanes import padded
from spark_embed.kernels.word2vec import schedule
from spark_embed.kernels.word2vec.models import INPUT
from spark_embed.kernels.word2vec.network import Network, initial_rows
from spark_embed.settings import Word2VecSettings
from spark_embed.spark.models.continuing import pace, starting_rows
from spark_embed.spark.models.model_tables import NamedRows, save_model
from spark_embed.spark.reading.corpus import Corpus
from spark_embed.spark.runtime.blocks import ROWS, RowBlocks
from spark_embed.spark.runtime.packets import Packet
from spark_embed.spark.runtime.workspace import Workspace
from spark_embed.spark.word2vec import shards
from spark_embed.spark.word2vec.round_tasks import RoundJob
from spark_embed.spark.word2vec.rounds import Rounds


def train(space: Workspace, corpus: Corpus, settings: Word2VecSettings) -> None:
    facts, counts = space.facts, corpus.vocabulary.value.counts
    network = Network(settings, counts)
    shapes, tokens = network.shapes, facts.counts["known_tokens"]
    layouts = [RowBlocks.sized(rows, dim) for _, rows, dim in shapes]
    rate, start = pace(space, settings, corpus.vocabulary.value)
    settings = replace(settings, learning_rate=rate)
    # A run that resumes on other cores keeps the replicas that it began with.
    threads = facts.results.setdefault("threads", space.threads)
    plan = schedule.plan(settings, tokens, facts.chosen.get("partitions", space.cores), threads)
    facts.chosen.update(partitions=plan.replicas, epochs=plan.epochs, rounds=len(plan.rounds))

    def initial(block: int) -> Iterator[Packet]:
        for side, (layout, (_, _, dim)) in enumerate(zip(layouts, shapes, strict=True)):
            if block < layout.count:
                rows = initial_rows(settings.seed, side, layout.ids(block), dim) * start
                yield Packet(ROWS, block, side, [np.pad(rows, [(0, 0), (0, padded(dim) - dim)])])

    def finished(block: Packet) -> Iterator[NamedRows]:
        side, ids = block.part, layouts[block.part].ids(block.group)
        rows = block.arrays[0][:, : shapes[side].dim]
        if side == INPUT:
            moved = rows != initial_rows(settings.seed, side, ids, settings.dim) * start
            rows = np.where(moved.any(axis=1, keepdims=True), rows, 0)
        yield shapes[side].name, ids, rows

    job = partial(RoundJob, settings, space.broadcast(counts), layouts, plan)
    rounds = Rounds(space, network, plan, job)
    text = shards.deal(space, corpus, plan.shards, settings)
    if saved := space.restore("round"):
        (model,), done = saved[0], saved[1]["done"]
    else:
        # New counts make a new Huffman tree, whose nodes are not the old ones.
        places = {shape.name: (side, 0) for side, shape in enumerate(shapes)}
        if settings.loss == "hierarchical":
            del places["output"]
        with facts.stage("train"):
            model = starting_rows(space, settings, corpus.vocabulary, layouts, initial, places)
        done = 0
    model = rounds.run(model, text, done)
    save_model(space, corpus.vocabulary, model.only(ROWS), finished, settings)
