"""What a run will need, from its size alone. Word counts are taken to follow Zipf's law."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_embed.config.settings import Word2VecSettings
from spark_embed.engine import cost
from spark_embed.engine.cost import WORKER_BYTES
from spark_embed.kernels.matrix.counting import BATCH_TOKENS, TOKEN_BYTES
from spark_embed.kernels.word2vec.network import Words
from spark_embed.training import matrix_cost
from spark_embed.training.grid import square
from spark_embed.training.word2vec.estimate import MAX_REPLICAS, Estimate, expected_ngrams

CELL_BYTES = 12  # on their way to the owners of their blocks, and then to their shards


@dataclass(frozen=True)
class Plan:
    tasks: int
    replicas: int  # or shards
    rounds: int  # or passes
    model_bytes: int
    task_bytes: int  # of one Python worker
    bytes_fetched: int  # in one round, by all tasks
    bytes_returned: int
    bytes_exchanged: int  # in the whole run
    seconds: float
    useful_cores: int  # More would save under a twentieth of the time.


def _zipf(words: int, tokens: int, min_count: int) -> np.ndarray:
    """Real text falls off faster beyond some rank: enough here to end near the minimum count."""
    ranks = np.arange(words) + 2.7  # Mandelbrot's offset for English
    for bend in (math.inf, *np.geomspace(1e7, 1e4, 20)):
        weights = 1 / (ranks * (1 + ranks / bend))
        counts = weights * (tokens / weights.sum())
        if counts[-1] <= min_count:
            break
    return np.maximum(counts, 1).astype(np.int64)


def _useful_cores(seconds: Callable[[int], float]) -> int:
    times = {2**power: seconds(2**power) for power in range(MAX_REPLICAS.bit_length())}
    return next(size for size in times if 0.95 * times[size] <= min(times.values()))


def _word2vec(
    settings: Word2VecSettings, counts: np.ndarray, tokens: int, tasks: int, threads: int
) -> Plan:
    ngrams = expected_ngrams(settings, len(counts))
    estimate = Estimate(settings, Words.of(settings, counts, None), tokens, threads, ngrams)
    chosen = estimate.schedule(tasks)
    trainers = estimate.tasks(chosen, chosen.rounds[-1], tasks).trainers
    exchanged = 4 * tokens * (1 + chosen.epochs)  # The text is dealt, and fetched in each epoch.
    for current in (*chosen.warm_start, *chosen.rounds):
        busy = estimate.tasks(chosen, current, tasks).trainers
        exchanged += sum(estimate.traffic(chosen, current, busy)) + estimate.model_bytes
    return Plan(
        trainers,
        chosen.replicas,
        len(chosen.rounds),
        estimate.model_bytes,
        estimate.task_bytes(chosen, tasks),
        *estimate.traffic(chosen, chosen.rounds[-1], trainers),
        int(exchanged),
        round(estimate.seconds(chosen, tasks), 1),
        threads * _useful_cores(lambda size: estimate.seconds(estimate.schedule(size), size)),
    )


def _matrix(settings: Any, counts: np.ndarray, tokens: int, tasks: int, threads: int) -> Plan:
    sizes, cells = (len(counts),) * 2, matrix_cost.expected_cells(counts, settings, tokens)
    estimate = matrix_cost.Estimate(settings, sizes, cells)
    counting = matrix_cost.counting_seconds(counts, settings, tokens)

    def shards(cores: int) -> int:
        return math.prod(square(settings.partitions or estimate.useful_shards(cores)))

    def seconds(cores: int) -> float:
        around = cost.around_training(tokens, sum(sizes) * settings.dim, counting, cores)
        return around + estimate.seconds(shards(cores), cores)

    chosen, held = shards(tasks), min(tokens // tasks, BATCH_TOKENS) * TOKEN_BYTES
    model_bytes, rounds = 4 * sum(sizes) * estimate.width, estimate.rounds(chosen)
    each_round = 2 * estimate.traffic(chosen) + model_bytes
    return Plan(
        min(chosen, tasks),
        chosen,
        rounds,
        model_bytes,
        max(matrix_cost.shard_bytes(sizes, square(chosen), estimate.width), WORKER_BYTES + held),
        estimate.traffic(chosen),
        estimate.traffic(chosen),
        int(4 * tokens + CELL_BYTES * cells + rounds * each_round),
        round(seconds(tasks), 1),
        threads * _useful_cores(seconds),
    )


def plan(settings: Any, words: int, tokens: int, tasks: int, threads: int) -> Plan:
    method = _word2vec if isinstance(settings, Word2VecSettings) else _matrix
    return method(settings, _zipf(words, tokens, settings.min_count), tokens, tasks, threads)


def submit_flags(planned: Plan, words: int, executors: int, cores: int, threads: int) -> list[str]:
    slots = min(cores // threads, math.ceil(planned.tasks / executors))
    # Spark may put all the tasks on one executor. Reading takes every core, however few train.
    training = min(cores // threads, planned.replicas) * planned.task_bytes
    overhead = cost.overhead_gigabytes(max(training, cores // threads * cost.READER_BYTES))
    return [
        f"--num-executors {executors}",
        f"--executor-cores {cores}",
        f"--executor-memory {1 + math.ceil(slots / 2)}g",
        f"--driver-memory {1 + planned.tasks // 100 + words // 4_000_000}g",
        f"--conf spark.executor.memoryOverhead={overhead}g",
        f"--conf spark.cores.max={executors * cores}",
        *[f"--conf spark.task.cpus={threads}"] * (threads > 1),
    ]
