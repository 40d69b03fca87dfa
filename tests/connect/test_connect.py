"""A real Connect server, with a disk that its clients cannot see, against a classic session."""

import json
import re
import runpy
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

import psutil
import pytest
from standalone import BIN, ENV, ROOT, free_port, kill_tree, wait_for

pytestmark = pytest.mark.slow
CLIENT = Path(__file__).with_name("client.py")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its URL, and its folder: a mount that only its own processes have."""
    pytest.importorskip("grpc")
    private, log = tmp_path_factory.mktemp("server"), tmp_path_factory.mktemp("log") / "server.log"
    settings = {
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": (port := free_port()),
        "sql.files.maxPartitionBytes": 1 << 16,
        "local.dir": private,
    }
    command = [BIN / "spark-submit", "--properties-file", ROOT / "conf/local.conf"]
    command += [x for name, value in settings.items() for x in ("--conf", f"spark.{name}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    mounted = f'mount -t tmpfs none {private} && cd {private} && exec "$@"'
    with log.open("w") as file:
        process = psutil.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", mounted, "-", *command],
            env=ENV | {"PYSPARK_PYTHON": sys.executable},
            stdout=file,
            stderr=file,
        )
    try:
        wait_for(lambda: process.poll() or socket.create_connection(("127.0.0.1", port)))
        assert process.poll() is None, log.read_text()
        yield f"sc://127.0.0.1:{port}", private
    finally:
        kill_tree(process)


@pytest.fixture(scope="module")
def classic(spark, tmp_path_factory):
    cases = runpy.run_path(CLIENT)
    return cache(lambda case: cases[case](spark, tmp_path_factory.mktemp(case)))


@pytest.mark.parametrize(
    "case",
    [
        pytest.param("quick", marks=pytest.mark.ci),
        "quick refusing",
        "stages",
        "stages refusing",
        "estimator",
        "events",
        "globs",
    ],
)
def test_a_client_without_the_servers_disk_gets_the_same_results(server, classic, case, tmp_path):
    url, private = server
    done = subprocess.run(
        [sys.executable, CLIENT, url, private / case.replace(" ", "-"), *case.split()],
        env=ENV | {"PYTHONPATH": f"{ROOT}:{ROOT}/tests"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, re.sub(r"\n\tat .*", "", done.stderr)[-6000:]
    assert json.loads(done.stdout) == classic(case.split()[0])
    assert not [*private.iterdir(), *tmp_path.iterdir()]
