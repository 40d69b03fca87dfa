"""The cost model of a word2vec run. It chooses replicas and tasks, and `plan` prints it."""

import math
from typing import NamedTuple

import numpy as np

from spark_embed.config.settings import NplmSettings, Word2VecSettings
from spark_embed.engine import cost
from spark_embed.engine.blocks import BlockLayout
from spark_embed.kernels.ngrams import NGRAMS
from spark_embed.kernels.word2vec import schedule
from spark_embed.kernels.word2vec.network import Network, Shape, Words
from spark_embed.kernels.word2vec.schedule import ROUND_TOKENS, Round, Schedule

# Core-seconds. docs/benchmarks.md says how they were fitted.
DEALING = 1.7e-7  # for each token of the corpus
SAMPLING = 1.5e-8  # for each token that is read
CENTRE, PRODUCT = 1.1e-7, 7.5e-11  # for each centre; for each number in its dot products
ROW_VALUE = 3e-9  # for each number that a replica loads, and whose delta it takes
MERGING, TURNING = 4e-9, 5e-11  # for each number of the model; the same, times the dimension
SPELLING = 60  # such products, that a centre's n-grams of one length cost for each dimension
HEAPS = 0.75  # Distinct n-grams grow as this power of the words.
BURSTINESS = 0.85  # A word's occurrences cluster, as if this share of them fell at random.

OWNER_BYTES = 128 << 20  # of the model, for one task
WORD_BYTES = 60  # of a task's tables for the whole vocabulary
MAX_REPLICAS = 4096
WORTH = 0.99  # More replicas must save this much time.


class Tasks(NamedTuple):
    trainers: int
    owners: int


class TrafficEstimate(NamedTuple):
    """Bytes in one round, of all tasks."""

    fetched: int
    returned: int


def expected_ngrams(settings: Word2VecSettings, words: int) -> int:
    """The buckets that this many English words use."""
    distinct = 20 * (settings.max_n - settings.min_n + 1) * words**HEAPS * settings.subwords
    return math.ceil(-settings.buckets * math.expm1(-distinct / settings.buckets))


class Estimate:
    def __init__(
        self, settings: Word2VecSettings, words: Words, tokens: int, threads: int, ngrams: int = 0
    ):
        self._settings, self._tokens, self._threads = settings, tokens, threads
        network = Network(settings, words)
        self.shapes, self.untrained_loss = network.shapes, network.loss.untrained(network.shares)
        self.shapes += [Shape(NGRAMS, ngrams, settings.dim)] * bool(ngrams)
        self.layouts = [BlockLayout.sized(shape.rows, shape.dim) for shape in self.shapes]
        self.model_bytes = sum(4 * shape.rows * shape.dim for shape in self.shapes)
        self._blocks = sum(layout.count for layout in self.layouts)
        # Words of like rank are taken together.
        edges = np.unique(np.geomspace(1, len(words.counts) + 1, 100).round().astype(int)) - 1
        self._sizes = np.diff(edges)
        self._shares = np.add.reduceat(words.counts, edges[:-1]) / self._sizes / words.counts.sum()
        self._token_seconds = SAMPLING + network.kept_share * self._centre_seconds(network)

    def _centre_seconds(self, network: Network) -> float:
        settings, outputs = self._settings, self.shapes[1]
        contexts = settings.window + 1 if settings.weighting == "linear" else 2 * settings.window
        targets = outputs.rows if settings.loss == "softmax" else network.output_shares.sum()
        if settings.method == "skipgram":
            products = contexts * targets * outputs.dim
        else:  # One hidden vector makes poorer use of each row that is loaded.
            products = (3 * targets + contexts) * outputs.dim
        if isinstance(settings, NplmSettings):
            products += settings.hidden * settings.window * settings.dim
        if settings.subwords:
            products += SPELLING * (settings.max_n - settings.min_n + 1) * settings.dim
        return float(CENTRE + PRODUCT * products)

    def _share_of_rows(self, tokens: float) -> float:
        """Those that a text of this length needs."""
        bursts = np.maximum(BURSTINESS * self._shares * self._tokens, 1)
        seen = 1 - (1 - min(tokens / self._tokens, 1)) ** bursts
        share = float(seen @ self._sizes / self._sizes.sum())
        return (1 + share) / 2 if self._settings.loss == "softmax" else share

    def _row_bytes(self, tokens: float, extra: int) -> float:
        """At a byte for each number, and `extra` for each row."""
        share = self._share_of_rows(tokens)
        return float(
            sum(
                rows * (dim + extra) * share ** (HEAPS if name == NGRAMS else 1)
                for name, rows, dim in self.shapes
            )
        )

    def traffic(self, plan: Schedule, current: Round, trainers: int) -> TrafficEstimate:
        tokens, replicas = plan.tokens_of(current), current.replicas
        held = tokens / current.share / trainers
        return TrafficEstimate(
            int(trainers * self._row_bytes(held, 8)),
            int(replicas * self._row_bytes(tokens / replicas, 12)),
        )

    def tasks(self, plan: Schedule, current: Round, cores: int) -> Tasks:
        """`cores` is the number of tasks that can run at once."""
        needed = math.ceil(plan.tokens_of(current) / ROUND_TOKENS / self._threads)
        turns = math.ceil(current.replicas / max(cores, needed) / self._threads) * self._threads
        trainers = math.ceil(current.replicas / turns)
        owners = cost.useful_tasks(self._merging(plan, current, trainers), cores)
        if owners * OWNER_BYTES < self.model_bytes:  # in whole waves
            owners = cores * math.ceil(self.model_bytes / OWNER_BYTES / cores)
        return Tasks(trainers, min(owners, self._blocks))

    def _merging(self, plan: Schedule, current: Round, trainers: int) -> float:
        moved = sum(self.traffic(plan, current, trainers))
        count = (trainers + current.replicas) * self._blocks
        shared = self._share_of_rows(plan.tokens_of(current) / 2) * (current.replicas > 1)
        values = self.model_bytes / 4 * (MERGING + shared * TURNING * self._settings.dim)
        return cost.moving(moved / 2 + self.model_bytes, count / 2) + values

    def _round_seconds(self, plan: Schedule, current: Round, cores: int) -> float:
        trainers, owners = self.tasks(plan, current, cores)
        tokens, traffic = plan.tokens_of(current), self.traffic(plan, current, trainers)
        count = (trainers + current.replicas) * self._blocks
        training = tokens * self._token_seconds + traffic.returned * ROW_VALUE
        training /= min(self._threads, current.replicas)
        training += cost.moving(sum(traffic) / 2 + 4 * tokens, count / 2)
        merging = self._merging(plan, current, trainers)
        return cost.JOB + cost.stage(training, trainers, cores) + cost.stage(merging, owners, cores)

    def seconds(self, plan: Schedule, cores: int) -> float:
        """Of the whole command, from plain text."""
        dealing = DEALING * self._tokens
        total = cost.around_training(self._tokens, self.model_bytes // 4, dealing, cores)
        total += sum(self._round_seconds(plan, current, cores) for current in plan.warm_start)
        longest = max(plan.rounds, key=plan.tokens_of)
        scale = plan.tokens * plan.epochs / plan.tokens_of(longest)
        return total + scale * self._round_seconds(plan, longest, cores)

    def schedule(self, cores: int, replicas: int | None = None) -> Schedule:
        """With the replicas that are asked for, or else with those that finish soonest."""
        if replicas := self._settings.partitions or replicas:
            return schedule.plan(self._settings, self._tokens, replicas)
        most = min(cores * self._threads, MAX_REPLICAS)
        best, least = schedule.plan(self._settings, self._tokens, 1), math.inf
        for count in sorted({min(2**power, most) for power in range(most.bit_length() + 1)}):
            plan = schedule.plan(self._settings, self._tokens, count)
            if (seconds := self.seconds(plan, cores)) < WORTH * least:
                best, least = plan, seconds
        return best

    def task_bytes(self, plan: Schedule, cores: int) -> int:
        """A training task holds its text, its narrow rows, and each running replica's rows."""
        current = max(plan.rounds, key=plan.tokens_of)
        trainers, tokens = self.tasks(plan, current, cores).trainers, plan.tokens_of(current)
        running = min(self._threads, math.ceil(current.replicas / trainers))
        replica = 5 * self._row_bytes(tokens / current.replicas, 12)
        replica += WORD_BYTES * self.shapes[0].rows
        held = self._row_bytes(tokens / trainers, 8) + 4 * min(tokens, self._tokens) / trainers
        return int(cost.WORKER_BYTES + max(held + running * replica, 2 * OWNER_BYTES))
