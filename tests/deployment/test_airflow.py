"""The DAG under a scheduler. The tests follow three daily intervals, which it runs in order."""

import gzip
import re
import runpy
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from corpora import planted_topics
from scheduler import DAG, TASKS, scheduler
from standalone import ROOT, kill_tree, wait_for

import spark_embed
from spark_embed.cli import plan
from spark_embed.errors import InputError, ResourceError
from spark_embed.storage.folder import Folder

DAYS = [datetime.now(UTC).date() - timedelta(ago) for ago in (3, 2, 1)]
ALL_AT_ONCE = dict.fromkeys(TASKS, ("success", 1))


def scheduled(test):
    return pytest.mark.slow(pytest.mark.airflow(test))


def configure(folder, max_drift):
    (folder / "retrain.toml").write_text(
        f"""
        inputs = ["{folder}/day={{{{ ds }}}}"]
        root = "{folder}/models"
        schedule = "@daily"
        continue-since = {DAYS[0]}
        connection = "spark_default"
        train = {{ dim = 20, rounds = 6, sample = 0, decay = 0.5 }}
        evaluate.held-out = ["{folder}/held-out.txt"]
        publish = {{ min-recall = 30, min-coverage = 99, max-drift = {max_drift} }}

        [submit]
        retry_delay = 1
        properties_file = "{ROOT}/conf/local.conf"
        conf."spark.embed.checkpointSeconds" = 0
        """
    )
    return folder / "retrain.toml"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The first day's file is cut, and the third day brings a new word."""
    folder = tmp_path_factory.mktemp("retraining")
    texts = ["\n".join(planted_topics(seed=seed)) for seed in range(3)]
    texts[2] = texts[2].replace("t1w1 ", "t1new ")
    for day, text in zip(DAYS, texts, strict=True):
        data = gzip.compress(text.encode())
        (folder / f"day={day}").mkdir()
        (folder / f"day={day}/text.txt.gz").write_bytes(data[:999] if day == DAYS[0] else data)
    (folder / "held-out.txt").write_text("\n".join(planted_topics(200, seed=3)))
    return folder


@pytest.fixture(scope="module")
def airflow(folder):
    """Its gate allows no drift, so that it refuses any second model."""
    with scheduler(folder / "airflow", configure(folder, max_drift=0)) as running:
        yield running


def published(airflow):
    return airflow.query("select count(*) from asset_event")[0][0]


@scheduled
@pytest.mark.ci
def test_bad_input_is_not_retried(airflow):
    expected = dict.fromkeys(TASKS, ("upstream_failed", 0)) | {"tokenize": ("failed", 1)}
    assert airflow.finished(0) == expected, airflow.log(0)[-3000:]
    assert re.search(rf"Error: .*day={DAYS[0]}/text\.txt\.gz", airflow.log(0))
    family = [each for server in airflow.servers for each in (server, *server.children())]
    sockets = [socket for process in family for socket in process.net_connections()]
    assert {s.laddr for s in sockets if s.status == "LISTEN"} == {("127.0.0.1", airflow.port)}


@scheduled
def test_the_first_model_has_nothing_to_continue_or_to_align_to(airflow, folder):
    assert airflow.finished(1) == ALL_AT_ONCE, airflow.log(1)[-3000:]
    pointer = folder / "models/current.json"
    manifest = Folder(pointer).manifest
    assert manifest["settings"]["init_from"] is None and "alignment" not in manifest
    assert spark_embed.load(pointer).neighbors("t1w1")[0][0][:2] == "t1"
    assert published(airflow) == 1


@scheduled
def test_a_killed_task_is_retried_and_resumes(airflow):
    sql = "select pid from task_instance where run_id = ? and task_id = 'train' and pid not null"
    task = psutil.Process(airflow.wait(sql, airflow.run_id(2))[0])
    wait_for(lambda: "round 3/" in airflow.log(2, "train"), 600)
    kill_tree(task)
    assert airflow.finished(2)["train"] == ("success", 2), airflow.log(2)[-3000:]
    again = airflow.log(2, "train", attempt=2)
    assert "Resuming from the checkpoint" in again, again
    assert "round 1/" not in again and "round 6/" in again


@scheduled
def test_a_refusal_is_not_retried_and_leaves_the_pointer_alone(airflow, folder):
    tasks = airflow.finished(2)
    assert (tasks["evaluate"], tasks["publish"]) == (("success", 1), ("failed", 1))
    assert re.search("not published: the drift is .* --max-drift", airflow.log(2, "publish"))
    assert "t1new" not in spark_embed.load(folder / "models/current.json")
    assert published(airflow) == 1


@scheduled
def test_the_next_interval_continues_the_published_model(airflow, folder):
    """Once the gate is eased, and the task that it failed is cleared."""
    airflow.finished(2)
    pointer = folder / "models/current.json"
    first = Folder(pointer).manifest
    configure(folder, max_drift=0.3)
    airflow.run("tasks", "clear", DAG, "-t", "publish", "--start-date", str(DAYS[2]), "--yes")
    assert airflow.finished(2)["publish"] == ("success", 2), airflow.log(2, "publish")[-3000:]
    second, vectors = Folder(pointer).manifest, spark_embed.load(pointer)
    assert f"run-scheduled__{DAYS[2]}" in second["settings"]["init_from"]  # the second day's end
    assert second["settings"]["decay"] == 0.5 and second["alignment"]["mean_cosine"] > 0.9
    assert second["counts"]["vocabulary"] == first["counts"]["vocabulary"] + 1
    assert vectors.neighbors("t1new")[0][0][:2] == "t1" and published(airflow) == 2


@pytest.mark.parametrize(("error", "status"), [(InputError, 2), (ResourceError, 75)])
def test_the_status_tells_whether_a_retry_may_help(error, status, monkeypatch, capsys):
    def fail(*_, **__):
        raise error("The cause.")

    monkeypatch.setattr(plan.plan, "callback", fail)
    monkeypatch.setenv("PYSPARK_GATEWAY_PORT", "")  # as under spark-submit
    command = "plan --vocabulary 9 --tokens 99 --executors 1 --cores 1"
    monkeypatch.setattr(sys, "argv", ["scheduled.py", *command.split()])
    with pytest.raises(SystemExit) as end:
        runpy.run_path(str(ROOT / "jobs/scheduled.py"))
    assert (end.value.code, capsys.readouterr().err) == (status, "Error: The cause.\n")
