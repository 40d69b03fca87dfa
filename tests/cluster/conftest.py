import shutil
import subprocess
import sys
import sysconfig

import psutil
import pytest
from standalone import BIN, ENV, ROOT, kill_tree, standalone, wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its executors have no writable home."""
    folder = tmp_path_factory.mktemp("cluster")
    with standalone(folder, HOME="/dev/null", XDG_CACHE_HOME="", NUMBA_CACHE_DIR="") as running:
        yield running


@pytest.fixture(scope="session")
def shipping(tmp_path_factory):
    """Flags for a Python that has the libraries but not the package, which comes as a zip."""
    folder = tmp_path_factory.mktemp("shipped")
    libraries, python = sysconfig.get_path("purelib"), folder / "python"
    python.write_text(
        f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec {sys.executable} -SP "$@"'
    )
    python.chmod(0o755)
    lacking = subprocess.run(
        [python, "-c", "import numba, spark_embed"], cwd=folder, capture_output=True
    )
    assert b"No module named 'spark_embed'" in lacking.stderr
    archive = shutil.make_archive(folder / "spark_embed", "zip", ROOT, "spark_embed")
    return ["--py-files", archive, "--conf", f"spark.pyspark.python={python}"]


class Job:
    def __init__(self, command, log):
        self._log = log
        with log.open("w") as file:
            arguments = list(map(str, command))
            self.process = psutil.Popen(
                arguments, env=ENV, cwd=log.parent, stdout=file, stderr=file
            )

    @property
    def output(self):
        return self._log.read_text()

    def reach(self, text):
        wait_for(lambda: text in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output[-3000:]

    def finish(self, status=0):
        assert self.process.wait(600) == status, self.output[-5000:]
        return self.output


@pytest.fixture
def submit(cluster, shipping, tmp_path):
    """Start a job. `viewfs://test/data` is tmp_path, through Hadoop's client."""
    jobs = []

    def start(job, *arguments, conf=None, flags=shipping):
        settings = {
            "spark.pyspark.driver.python": sys.executable,
            "spark.hadoop.fs.viewfs.mounttable.test.link./data": tmp_path.as_uri(),
            "spark.ui.enabled": "false",
        }
        command = [BIN / "spark-submit", "--master", cluster.url, *flags]
        command += ["--properties-file", ROOT / "conf/standalone.conf"]
        command += [
            x
            for item in (settings | (conf or {})).items()
            for x in ("--conf", "{}={}".format(*item))
        ]
        jobs.append(
            Job([*command, ROOT / f"jobs/{job}.py", *arguments], tmp_path / f"{len(jobs)}.log")
        )
        return jobs[-1]

    yield start
    for job in jobs:
        kill_tree(job.process)
