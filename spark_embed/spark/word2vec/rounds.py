"""The rounds as the driver sees them: run each, watch the loss, and make a checkpoint."""

from collections.abc import Callable

import numpy as np

from spark_embed.errors import diverged, no_pairs
from spark_embed.kernels.demand import Demand
from spark_embed.kernels.word2vec.network import Network
from spark_embed.kernels.word2vec.schedule import Round, Schedule
from spark_embed.progress import Meter
from spark_embed.spark.runtime import capacity
from spark_embed.spark.runtime.packets import Packet
from spark_embed.spark.runtime.workspace import Settled, Workspace
from spark_embed.spark.word2vec import dataflow
from spark_embed.spark.word2vec.round_tasks import EFFORT, TRAFFIC, RoundJob


class Rounds:
    def __init__(
        self, space: Workspace, network: Network, plan: Schedule, job: Callable[..., RoundJob]
    ):
        """`job` takes what changes from round to round."""
        self._space, self._plan, self._job = space, plan, job
        self._untrained, self._demand = network.untrained_loss, Demand(network)
        self._tokens = space.facts.counts["known_tokens"]
        needed = self._demand.task_bytes(*plan.load(plan.rounds[-1], self._tokens, space.cores))
        capacity.check_memory(space.spark, needed, plan.replicas)

    def run(self, model: Settled, text: Settled, done: int) -> Settled:
        """The rounds after the first `done`."""
        space, plan = self._space, self._plan
        every = [current for current in (plan.warm_start, *plan.rounds) if current]
        ends = [0, *(self._tokens * current.stop // plan.shards for current in every)]
        meter = Meter(ends[-1], "tokens", ends[done])
        for number, current in enumerate(every[done:], done + 1):
            tokens, replicas = plan.load(current, self._tokens, space.cores)
            choices = self._demand.pool(tokens), self._demand.is_selective(tokens, replicas)
            with space.facts.stage("train", announce=False):
                job = self._job(current, space.cores, space.threads, *choices)
                previous, model = model, dataflow.run(job, space, model, text)
                progress = self._record(current, model.collect(EFFORT, TRAFFIC))
            previous.delete()
            space.checkpoint("round", [model], done=number)
            meter.advance(*progress)
        if not space.facts.counts["predictions"]:
            raise no_pairs()
        return model

    def _record(self, current: Round, reports: list[Packet]) -> tuple[int, str, float]:
        """The tokens read, the round's name and its loss."""
        plan, counts, results = self._plan, self._space.facts.counts, self._space.facts.results
        (total, predictions, _, read), (fetched, returned) = (
            np.sum([packet.arrays[0] for packet in reports if packet.kind == kind], axis=0)
            for kind in (EFFORT, TRAFFIC)
        )
        loss = total / max(predictions, 1)
        if not loss < self._untrained * (1.1 if current is plan.rounds[-1] else 3):
            raise diverged(f"the loss rose from {self._untrained:.3g} to {loss:.3g}")
        counts["predictions"] = counts.get("predictions", 0) + int(predictions)
        if current is plan.warm_start:
            return int(read), "warm start", loss
        results.setdefault("loss", []).append(round(loss, 6) if predictions else None)
        results["last_round"] = {
            "bytes_fetched": int(fetched),
            "bytes_returned": int(returned),
            "tasks": min(self._space.cores, current.replicas),
        }
        return int(read), f"round {len(results['loss'])}/{len(plan.rounds)}", loss
