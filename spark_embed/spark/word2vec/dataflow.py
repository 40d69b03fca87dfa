"""One round of parameter averaging: blocks go out to replicas, and changes come back to blocks.

The model never leaves the executors. The driver sees each replica's loss and nothing else.
"""

from dataclasses import astuple

from pyspark.sql import DataFrame

from spark_embed.spark.runtime.blocks import ROWS
from spark_embed.spark.runtime.routing import copies, route
from spark_embed.spark.runtime.workspace import Settled, Workspace
from spark_embed.spark.word2vec.round_tasks import CURVATURE, SHARD, RoundJob


def run(job: RoundJob, space: Workspace, model: Settled, shards: Settled) -> Settled:
    """The next model, with EFFORT from each replica and TRAFFIC from each task."""
    tasks = min(job.cores, job.current.replicas)
    rows, text = model.only(ROWS), _text(job, shards)

    def to_tasks(frame: DataFrame) -> DataFrame:
        return route(frame, tasks, "task", ("kind", "group", "part")).drop("task")

    if job.selective:
        needs = space.apply(to_tasks(text), job.rehearse).frame.union(rows)
        needs = route(needs, job.mergers, order=("group", "part", "kind"))
        fetched = space.apply(needs, job.serve).frame.selectExpr("*", "group task")
    else:
        fetched = copies(rows, "task", f"sequence(0, {tasks - 1})")
    results = space.apply(to_tasks(fetched.union(text)), job.train).frame.union(rows)
    results = route(results, job.mergers, order=(f"kind < {CURVATURE}", "part", "group", "kind"))
    return space.settle(space.apply(results, job.merge))


def _text(job: RoundJob, shards: Settled) -> DataFrame:
    """This round's shards, with the replica as group and the position as part."""
    (start, stop, replicas), count = astuple(job.current), job.schedule.shards
    first, last = start % count, (stop - 1) % count
    frame = shards.frame
    if stop - start < count:  # A plain range lets Parquet skip the rest.
        frame = frame.where(f"group >= {first} {'and' if first <= last else 'or'} group <= {last}")
    frame = copies(frame, "epoch", f"sequence({start // count}, {(stop - 1) // count})")
    position = f"epoch * {count} + group"
    replica = f"({position} - {start}) % {replicas}"
    return frame.where(f"{position} between {start} and {stop - 1}").selectExpr(
        f"{SHARD} kind",
        f"{replica} group",
        f"{position} part",
        "data",
        "file",
        f"{replica} task",
    )
