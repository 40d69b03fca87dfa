"""The DAG under a scheduler, from an event log to a published model."""

import json

import pytest
from corpora import ring_log
from scheduler import TASKS, scheduler
from standalone import ROOT

import spark_embed


@pytest.mark.slow
@pytest.mark.airflow
def test_the_gate_scores_the_events_that_were_held_out(tmp_path):
    ring_log().to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "retrain.toml").write_text(
        f"""
        inputs = ["{tmp_path}/log.csv"]
        root = "{tmp_path}/models"
        schedule = "@weekly"
        connection = "spark_default"
        publish.min-hit-rate = 90
        submit.properties_file = "{ROOT}/conf/local.conf"

        [tokenize]
        item-column = "item"
        group-by = "user"
        order-by = "time"
        hold-out = "last"
        """
    )
    with scheduler(tmp_path / "airflow", tmp_path / "retrain.toml") as airflow:
        assert airflow.finished(0) == dict.fromkeys(TASKS, ("success", 1)), airflow.log(0)[-3000:]
    (scores,) = tmp_path.glob("models/*/scores.json")
    assert [found["asked"] for found in json.loads(scores.read_text())["events"].values()] == [400]
    assert spark_embed.load(tmp_path / "models/current.json").recommend(["i4", "i5"])[0][0] == "i6"
