"""The Spark session: the one that spark-submit gives, or a quiet one of our own."""

import atexit
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil
import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from spark_embed.errors import InputError

NO_JAVA = "spark-embed needs Java 17 or newer: install it, or set JAVA_HOME to where it is."

# For any session that is ours alone, unless the user has set them.
_DEFAULTS = {
    "spark.shuffle.compress": "false",  # Rows of numbers do not compress.
    "spark.shuffle.checksum.enabled": "false",  # It only names the cause of a failed fetch.
    "spark.shuffle.reduceLocality.enabled": "false",  # Tables would gather on a few machines.
    "spark.shuffle.sort.bypassMergeThreshold": "0",  # Its writer opens a file for each task.
    "spark.buffer.size": str(1 << 20),
    "spark.buffer.pageSize": "8m",  # Each task clears a page, even to sort a few names.
    "spark.python.sql.dataFrameDebugging.enabled": "false",  # A third of the driver's time.
    "spark.sql.artifact.isolation.enabled": "false",  # Tasks would ask the driver for classes.
    # From Spark 4.1. Linux can stall a loopback TCP connection for good when both ends are full.
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.unix.domain.socket.dir": "/tmp",  # YARN's own is too long for a socket's name.
    "spark.yarn.am.clientModeTreatDisconnectAsFailed": "true",  # A killed driver is no success.
}


def _local_settings(cores: int) -> dict[str, str]:
    # The heap grows only for a very long line, of which Spark makes several copies.
    megabytes = max(psutil.virtual_memory().total >> 21, 1024)
    collector = "Serial" if cores <= 4 else "Parallel"
    # Java looks for each class in some 270 jars in turn. These hold most of them.
    jars = Path(os.environ.get("SPARK_HOME") or pyspark.__path__[0], "jars")
    busiest = "spark-catalyst", "spark-sql", "spark-co", "scala-", "hadoop-client", "parquet-"
    first = [str(jar) for name in busiest for jar in sorted(jars.glob(f"{name}*.jar"))]
    return {
        "spark.driver.memory": f"{megabytes}m",
        "spark.memory.fraction": f"{min(0.6, 512 * (cores + 1) / megabytes):.4f}",
        "spark.executor.killOnFatalError.depth": "0",  # Live to report a line that is too long.
        # The JVM only moves bytes here. Its optimizing compiler would take a core from Python.
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -XX:+Use{collector}GC "
        "-XX:InitialRAMPercentage=6 -XX:ReservedCodeCacheSize=256m -XX:MetaspaceSize=256m "
        "-Djava.awt.headless=true -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote",
        "spark.driver.defaultExtraClassPath": os.pathsep.join(first),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.python.daemon.module": "spark_embed.engine.classic.daemon",
        "spark.ui.enabled": "false",
    }


def _start_java(settings: Mapping[str, str]) -> None:
    """A JVM ends with its Python, but only once it is up. Interrupted before, it stays for ever."""
    others = set(psutil.Process().children(recursive=True))
    try:
        SparkContext._ensure_initialized(conf=SparkConf().setAll(list(settings.items())))
    except BaseException:
        for process in set(psutil.Process().children(recursive=True)) - others:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        raise


def _created(settings: Mapping[str, str]) -> SparkSession:
    """The JVM comes first, since it holds what spark-submit and spark-defaults.conf have set."""
    _start_java(settings)
    unset = {name: value for name, value in _DEFAULTS.items() if not SparkConf().contains(name)}
    try:
        spark = SparkSession.builder.config(map={**unset, **settings}).getOrCreate()
    except Exception as error:
        if "getSubject is" not in str(error):  # Older Hadoop calls what Java 23 has withdrawn.
            raise
        raise InputError(
            f"Spark {pyspark.__version__} does not run on so new a Java. "
            "Set JAVA_HOME to Java 17, or upgrade PySpark."
        ) from None
    # Spark removes this socket only in `stop`. A folder of our own would be missing on executors.
    context = SparkContext._active_spark_context
    if context and isinstance(address := context._accumulatorServer.server_address, str):
        atexit.register(Path(address).unlink, missing_ok=True)
    return spark


@contextmanager
def _stderr_to(file: IO[bytes]) -> Iterator[None]:
    """Processes started meanwhile keep the file as their standard error."""
    sys.stderr.flush()
    usual = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(usual, 2)
        os.close(usual)


def start(master: str | None = None) -> SparkSession:
    if (url := master or os.environ.get("SPARK_REMOTE", "")).startswith("sc://"):
        return SparkSession.builder.remote(url).getOrCreate()
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # set by spark-submit
        if master:
            raise InputError("Under spark-submit, give --master to spark-submit, not to the job.")
        return _created({})
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(os.path.join(home, "bin", "java") if home else "java"):
        raise InputError(NO_JAVA)
    # A local master gives a task one try, unless it is told otherwise.
    retrying = re.sub(r"^(local\[[\d*]+)\]$", r"\1,2]", master or "local[*]")
    settings = {
        "spark.app.name": "spark-embed",
        "spark.master": retrying,
        "spark.ui.showConsoleProgress": "false",
    }
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if master and not is_local(master):
        return _created(settings)

    os.environ["PYSPARK_PYTHON"] = sys.executable
    with tempfile.TemporaryFile() as noise:
        try:
            with _stderr_to(noise):
                spark = _created(settings | _local_settings(os.cpu_count() or 1))
        except PySparkRuntimeError as error:
            noise.seek(0)
            said = noise.read().decode(errors="replace")
            if "UnsupportedClassVersionError" in said:
                raise InputError(NO_JAVA) from None
            raise RuntimeError(f"Spark did not start:\n{said}") from error
    # No .crc files. For DataFrames only, since Hadoop's older readers insist on the usual class.
    if spark.conf.get("spark.sql.catalogImplementation") != "hive":  # So does Hive.
        spark.conf.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem")
        spark.conf.set("fs.file.impl.disable.cache", "true")
        spark.conf.set("fs.s3a.fast.upload.buffer", "array")  # So does S3A's buffer on disk.
    return spark


def is_local(master: str | None) -> bool:
    return str(master).partition("[")[0] == "local"


def adopted(spark: SparkSession) -> SparkSession:
    """A user's local session would start its workers with whatever `python3` is on the path."""
    if is_local(spark.sparkContext.master) and "PYSPARK_PYTHON" not in os.environ:
        spark.sparkContext.pythonExec = sys.executable
    return spark


def current() -> SparkSession:
    return SparkSession.getActiveSession() or start()
