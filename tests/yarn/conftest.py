import pytest
from minicluster import JARS, SPARK_HOME, minicluster
from standalone import BIN, ENV, ROOT, Job, conf_flags, kill_tree, zipped

ARCHIVE = ROOT / ".servers/environment.tar"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions "
QUICK_JVM += "-XX:-BytecodeVerificationRemote"
SETTINGS = {
    "spark.yarn.jars": f"local:{SPARK_HOME}/jars/*",
    "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",  # Executors inherit it.
    "spark.driver.memory": "1g",
    "spark.driver.memoryOverhead": "1g",
    "spark.executor.cores": 1,
    "spark.executor.memory": "1g",
    "spark.executor.memoryOverhead": "2g",
    "spark.executor.instances": 1,
    "spark.dynamicAllocation.enabled": "false",
    "spark.ui.enabled": "false",
    "spark.log.level": "WARN",
    **{f"spark.{jvm}.extraJavaOptions": QUICK_JVM for jvm in ("driver", "executor", "yarn.am")},
}
# The tests compare bits with a local run, so the containers must choose the same BLAS kernels.
SETTINGS |= {
    f"spark.{process}.{name}": value
    for process in ("yarn.appMasterEnv", "executorEnv")
    for name, value in ENV.items()
    if name.startswith("OPENBLAS_")
}


def pytest_configure(config):
    config.addinivalue_line("markers", "yarn: needs the jars that `make test-yarn` fetches")


@pytest.fixture(scope="module")
def hadoop(tmp_path_factory, topics_file):
    """HDFS holds the corpus whole, and in two parts in the user's home."""
    if not (JARS / "fetched").exists():
        pytest.skip("needs Hadoop's jars: run `make test-yarn`")
    with minicluster(folder := tmp_path_factory.mktemp("hadoop")) as running:
        running.put(topics_file, "/data/topics.txt")
        lines = topics_file.read_text().splitlines(keepends=True)
        for name, part in {"a.txt": lines[:1000], "b.txt": lines[1000:]}.items():
            (folder / name).write_text("".join(part))
            running.put(folder / name, f"corpus/{name}")
        yield running


@pytest.fixture(scope="module")
def archive(hadoop):
    if not ARCHIVE.exists():
        pytest.skip("needs the archive: run `make test-yarn`")
    hadoop.put(ARCHIVE, "/apps/environment.tar")  # All may read it, so a node unpacks it once.
    return "--archives", "hdfs:///apps/environment.tar#environment"


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return zipped(tmp_path_factory.mktemp("shipped"))


@pytest.fixture
def submit(hadoop, tmp_path):
    """Start a job with conf/yarn.conf, at sizes that fit one machine."""
    jobs = []

    def start(mode, shipping, script, *arguments, conf=None):
        settings = SETTINGS | (conf or {})
        if mode == "client" and "--archives" in shipping:
            settings["spark.pyspark.driver.python"] = ROOT / "build/environment/bin/python"
        command = [BIN / "spark-submit", "--properties-file", ROOT / "conf/yarn.conf", *shipping]
        command += ["--deploy-mode", mode, *conf_flags(settings), ROOT / script, *arguments]
        env = ENV | {"HADOOP_CONF_DIR": str(hadoop.conf_dir), "SPARK_HOME": str(SPARK_HOME)}
        env.pop("PYTHONPATH", None)  # Spark would pass it on to the containers.
        jobs.append(Job(command, tmp_path / f"{len(jobs)}.log", env))
        return jobs[-1]

    yield start
    for job in jobs:
        kill_tree(job.process)
