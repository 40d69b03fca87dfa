"""An Airflow DAG: tokenize, train, align, evaluate, and publish if the gate is passed."""

import os
import tomllib
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, Asset, Connection, Context, CronDataIntervalTimetable, chain
from airflow.sdk.exceptions import AirflowException, AirflowFailException

JOBS = Path(__file__).resolve().parents[1]
SETTINGS = os.environ.get("SPARK_EMBED_RETRAIN") or JOBS.parent / "conf/retrain.toml"
config = tomllib.loads(Path(SETTINGS).read_text("utf-8-sig"))

pointer = f"{config['root']}/current.json"
# A retry has the same run_id, so it resumes, or finds its result and ends: no task is given
# --overwrite, which would compute again. Hadoop takes no colon in a name.
run = f"{config['root']}/run-{{{{ run_id | replace(':', '') | replace('+', '') }}}}"


def flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif isinstance(value, list) and flag in ("stop-words", "connectors"):
            yield f"--{flag}={','.join(value)},"
        else:
            yield from (f"--{flag}={v}" for v in (value if isinstance(value, list) else [value]))


class Job(SparkSubmitOperator):
    """Status 2 is bad input or a gate's refusal, and a retry would end in the same way."""

    def execute(self, context: Context) -> None:
        try:
            super().execute(context)
        except AirflowException as error:
            if "Error code is: 2." in str(error):  # The operator gives the status in no other way.
                raise AirflowFailException(str(error)) from None
            raise


def timing() -> dict[str, Any]:
    """A model that is continued must see every interval's text, in order."""
    since: date | None = config.get("continue-since")
    if since is None:
        return {"schedule": config.get("schedule"), "start_date": datetime(2026, 1, 1, tzinfo=UTC)}
    return {
        "schedule": CronDataIntervalTimetable(config["schedule"], "UTC"),
        "start_date": datetime.combine(since, time(), UTC),
        "catchup": True,
    }


def job(command: str, *arguments: str, **more: Any) -> Job:
    return Job(
        task_id=command,
        name=f"spark-embed {command}",
        application=str(JOBS / "scheduled.py"),
        application_args=[command, *arguments, *flags(config.get(command, {}))],
        conn_id=config["connection"],
        # Without this check, a missing connection would mean YARN.
        pre_execute=lambda _: Connection.get(config["connection"]),
        durable=False,  # A retry submits again, and the job goes on from its checkpoint.
        **config.get("submit", {}),
        **more,
    )


with DAG(
    "spark_embed_retrain",
    **timing(),
    max_active_runs=1,  # Each run aligns to the one before.
    default_args={"retries": config.get("retries", 3), "retry_delay": timedelta(minutes=2)},
) as dag:
    model, scores = f"{run}/model", f"{run}/scores.json"
    aligning = f"--align-to={pointer}", "--align-if-exists"
    continuing = [f"--continue={pointer}"] if "continue-since" in config else []
    # The events that `tokenize` has held out are the ones to score.
    is_split = {"hold-out", "hold_out"} & config.get("tokenize", {}).keys()
    events = [f"--events={run}/tokens"] if is_split else []
    chain(
        job("tokenize", *config["inputs"], f"--output={run}/tokens"),
        job("train", f"{run}/tokens", *continuing, f"--output={run}/trained"),
        job("align", f"{run}/trained", *aligning, f"--output={model}"),
        job("evaluate", model, *events, f"--output={scores}"),
        job(
            "publish",
            model,
            f"--pointer={pointer}",
            f"--scores={scores}",
            outlets=[Asset("spark_embed_model", extra={"pointer": pointer})],
        ),
    )
