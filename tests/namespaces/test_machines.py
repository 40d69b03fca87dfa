"""Workers that share neither an address nor a scratch disk: they die, and their links are slow."""

import json
import time
from collections import defaultdict

import numpy as np
import pytest
from namespaced import WORKERS
from standalone import kill_tree

import spark_embed

pytestmark = [pytest.mark.slow, pytest.mark.namespaces]
EVERY_STEP = {"spark.embed.checkpointSeconds": 0}
SAME = dict(dim=12, partitions=4, sample=0)


def logged_in(folder):
    names = {"enabled": "true", "logBlockUpdates.enabled": "true", "dir": folder}
    names |= {"compress": "false", "rolling.enabled": "false"}
    return {f"spark.eventLog.{name}": value for name, value in names.items()}


def events(folder):
    lines = next(folder.glob("app-*")).read_text().split("\n")[:-1]  # The last may be unfinished.
    return [(e["Event"].removeprefix("SparkListener"), e) for e in map(json.loads, lines)]


def assert_same_bits(folder, text, options):
    expected = spark_embed.load(spark_embed.train(text, **options))
    assert np.array_equal(spark_embed.load(folder).matrix, expected.matrix)


@pytest.mark.ci
def test_a_worker_dies_in_a_round_and_then_the_driver(
    machines, train, spark, topics_file, tmp_path
):
    options = SAME | {"rounds": 8}
    (first := train(topics_file, tmp_path / "m", options, EVERY_STEP)).reach("round 2/")
    time.sleep(0.2)  # The line follows the checkpoint, and the next round begins.
    machines.kill(WORKERS[0])
    first.reach("round 5/")
    kill_tree(first.process)
    assert "Lost executor" in first.output
    output = train(topics_file, tmp_path / "m", options).finish()
    assert "Resuming" in output and "round 3/" not in output
    assert_same_bits(tmp_path / "m", topics_file, options)


def tasks_beside_tiles(log):
    """The locality of each task that meets tiles, and whether its executor holds them."""
    holders, tiles = defaultdict(set), {}
    for kind, event in log:
        if kind == "ExecutorRemoved":
            return
        if kind == "BlockUpdated" and (block := event["Block Updated Info"])["Memory Size"]:
            holders[block["Block ID"]].add(block["Block Manager ID"]["Executor ID"])
        if kind == "StageSubmitted":
            parts = event["Stage Info"]["RDD Info"]
            kept = [part["RDD ID"] for part in parts if part["Storage Level"]["Use Memory"]]
            if any("SortMergeJoin" in part.get("Scope", "") for part in parts):
                tiles[event["Stage Info"]["Stage ID"]] = min(kept)
        if kind == "TaskEnd" and (table := tiles.get(event["Stage ID"])) is not None:
            task = event["Task Info"]
            own = holders[f"rdd_{table}_{task['Partition ID']}"] == {task["Executor ID"]}
            if task["Partition ID"] < SAME["partitions"]:  # The others only pass rows on.
                yield task["Locality"], own, task["Executor ID"]


@pytest.mark.parametrize(
    ("options", "sign"),
    [({"method": "svd"}, "pass 3"), ({"method": "glove", "epochs": 5}, "epoch 2/")],
    ids=["svd", "glove"],
)
def test_tiles_stay_in_place_until_their_worker_dies(
    machines, train, spark, topics_file, tmp_path, options, sign
):
    options = SAME | options
    job = train(topics_file, tmp_path / "m", options, EVERY_STEP | logged_in(tmp_path))
    job.reach(sign)
    machines.kill(WORKERS[1])
    assert "Going back to the last checkpoint" in job.finish()
    assert_same_bits(tmp_path / "m", topics_file, options)
    tasks = list(tasks_beside_tiles(events(tmp_path)))
    assert len(tasks) >= 8 and set(tasks) == {("PROCESS_LOCAL", True, n) for n in "01"}, tasks


def test_an_output_on_the_drivers_own_disk_is_refused(machines, train, topics_file):
    assert "Not all executors see" in train(topics_file, machines.private / "m", SAME).finish(2)
    assert not (machines.private / "m").exists()


def test_plan_foresees_what_crosses_slow_links(machines, train, run, tmp_path):
    """Only bytes are asserted. The times are printed, for `pytest -rP`."""
    words, tokens, megabits = 20_000, 1_000_000, 10
    shares = 1 / (np.arange(words) + 2.7)
    ids = np.random.default_rng(0).choice(words, (tokens // 20, 20), p=shares / shares.sum())
    np.savetxt(tmp_path / "text", ids, fmt="w%d")
    options = {"dim": 100, "partitions": 2, "rounds": 5, "epochs": 1, "min-count": 1}
    sizes = {"vocabulary": words, "tokens": tokens, "executors": len(WORKERS), "cores": 1}
    sizes["min-count"] = round(tokens * shares[-1] / shares.sum())  # of the last word
    flags = [f"--{name}={value}" for name, value in (options | sizes).items()]
    told = []
    for link in (10_000, megabits):
        planned = json.loads(run("plan", *flags, "--network", link / 1000, "--json")[1])
        with machines.slowed(link):
            before = machines.bytes_sent()
            job = train(tmp_path / "text", tmp_path / f"{link}", options)
            began = time.monotonic()
            job.finish()
            took, sent = time.monotonic() - began, machines.bytes_sent() - before
        crossing = planned["bytes_exchanged"] * (1 - 1 / len(WORKERS))
        told.append(f"{link} Mbit/s: {took:.0f} s and {sent / 1e6:.0f} MB")
        told.append(f"  plan says {planned['seconds']:.0f} s and {crossing / 1e6:.0f} MB")
    print(*told, sep="\n")
    # With two workers, the whole model either stays or crosses in a round, as Spark places tasks.
    assert 0.4 < sent / crossing < 2
    fast, slow = (spark_embed.load(tmp_path / f"{link}").matrix for link in (10_000, megabits))
    assert np.array_equal(fast, slow)
