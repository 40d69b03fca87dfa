"""How many tasks the cluster can run at once, and how much memory each may take."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil
import pyarrow as pa
from pyspark.sql import SparkSession

from spark_embed.engine import cost
from spark_embed.engine.classic import yarn
from spark_embed.engine.classic.session import is_local
from spark_embed.engine.connect.files import ServerPath
from spark_embed.engine.settings import number
from spark_embed.errors import ResourceError
from spark_embed.storage.paths import StoragePath

NO_LIMIT = 10_000  # executors. Dataproc sets this, where Spark itself has 2^31 - 1.
UNKNOWN_CORES = 64  # Spark asks for executors only while tasks wait, so there must be some.
_FITS_ANY_MACHINE = 768 << 20  # for each core


def _number(spark: SparkSession, name: str, default: int = 0) -> int:
    return int(number(spark, name, default))


def _is_on(spark: SparkSession, name: str) -> bool:
    return str(spark.conf.get(f"spark.{name}.enabled", None)).lower() == "true"


def _megabytes(spark: SparkSession, name: str, default: str = "0") -> int:
    parse = spark._jvm.org.apache.spark.network.util.JavaUtils.byteStringAsMb  # type: ignore[union-attr]
    return int(parse(spark.conf.get(f"spark.{name}", None) or default))


def threads(spark: SparkSession) -> int:
    return max(_number(spark, "task.cpus", 1), 1)


def _executor_cores(spark: SparkSession) -> int:
    context, usual = spark.sparkContext, 1
    if str(context.master).startswith("spark://"):  # An executor takes all of its worker's cores.
        executors = context._jsc.sc().getExecutorMemoryStatus().size() - 1  # less the driver
        usual = max(context.defaultParallelism // executors, 1) if executors else 1
    return _number(spark, "executor.cores", usual)


def _overhead(spark: SparkSession) -> int:
    """The megabytes of a container beside the heap, by Spark's own rule."""
    usual = 0.1
    if spark.sparkContext.master != "yarn":  # In cluster mode, spark-submit sets 0.4 for Python.
        usual = number(spark, "kubernetes.memoryOverheadFactor", usual)
    share = number(spark, "executor.memoryOverheadFactor", usual)
    return _megabytes(spark, "executor.memoryOverhead") or max(
        int(share * _megabytes(spark, "executor.memory", "1g")),
        _megabytes(spark, "executor.minMemoryOverhead", "384m"),
    )


def _cores_to_come(spark: SparkSession) -> int:
    """Executors may arrive late, or only once tasks wait."""
    each, most = _executor_cores(spark), _number(spark, "cores.max")
    if not _is_on(spark, "dynamicAllocation"):
        return most or each * _number(spark, "executor.instances")
    if (executors := _number(spark, "dynamicAllocation.maxExecutors", NO_LIMIT)) < NO_LIMIT:
        return min(each * executors, most or each * executors)
    if not most and spark.sparkContext.master == "yarn":
        container = _megabytes(spark, "executor.memory", "1g") + _overhead(spark)
        container += _megabytes(spark, "executor.pyspark.memory")
        container += _megabytes(spark, "memory.offHeap.size") * _is_on(spark, "memory.offHeap")
        most = each * yarn.room(spark, container, each)
    return most or UNKNOWN_CORES


def tasks(spark: SparkSession) -> int:
    """What the application may get counts, and not only what it has."""
    if given := _number(spark, "embed.tasks"):
        return given
    cores = spark.sparkContext.defaultParallelism
    if not is_local(spark.sparkContext.master):
        cores = max(cores, _cores_to_come(spark))
    return max(cores // threads(spark), 1)


def check_visible(spark: SparkSession, folder: StoragePath) -> None:
    """Only a path on the driver's disk may be another place on each machine."""
    if folder.local and not is_local(spark.sparkContext.master):
        ServerPath(spark, folder.uri).check_visible(tasks(spark))


def _machine_memory() -> int:
    limit = Path("/sys/fs/cgroup/memory.max")
    given = limit.read_text().strip() if limit.exists() else ""
    return int(given) if given.isdigit() else psutil.virtual_memory().total


def _executor_machine_memory(spark: SparkSession) -> int:
    def look(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.RecordBatch.from_pydict({"size": [_machine_memory()]}) for _ in batches)

    return int(spark.range(0, 1, 1, 1).mapInArrow(look, "size long").collect()[0][0])


def check_memory(spark: SparkSession, task_bytes: int, busy: int) -> None:
    """Refuse work of which `busy` tasks run at once, if they cannot fit outside the heap."""
    master = str(spark.sparkContext.master)
    local = is_local(master)
    every = tasks(spark) if local else max(_executor_cores(spark) // threads(spark), 1)
    slots, java, setting = max(min(every, busy), 1), 0, None
    if not local and (memory := _megabytes(spark, "executor.pyspark.memory") << 20):
        slots, setting = every, "spark.executor.pyspark.memory"  # Idle workers keep their share.
    elif master.startswith(("yarn", "k8s://")):
        memory, setting = _overhead(spark) << 20, "spark.executor.memoryOverhead"
        java = cost.JAVA_BYTES
    elif task_bytes < _FITS_ANY_MACHINE:
        return
    else:
        memory = _machine_memory() if local else _executor_machine_memory(spark)
    if task_bytes * slots + java <= memory:
        return
    if setting:
        limit = f"{setting} is {memory >> 20}m"
        remedy = f"Give --conf {setting}={cost.overhead_gigabytes(task_bytes * slots)}g"
    else:
        limit = f"there are {memory / 2**30:.1f} GB"
        remedy = "Use fewer cores, as in --master local[1]"
        remedy = remedy if local else "Give each executor more memory, or fewer cores"
    smaller = "; or lower --dim or --max-vocab" * (task_bytes > cost.READER_BYTES)
    raise ResourceError(
        f"Python needs about {task_bytes / 2**30:.1f} GB outside the heap for each task, an "
        f"executor runs {slots} at once, and {limit}. {remedy}{smaller}. "
        "`spark-embed plan` gives the flags for a corpus of your size."
    )
