"""Copying a result's vectors or neighbours to a table of Spark's catalog."""

from pyspark.sql import SparkSession

from spark_embed.corpus.snapshots import TABLE
from spark_embed.corpus.sql import explained
from spark_embed.engine import catalog, settings
from spark_embed.engine.output import Output
from spark_embed.errors import InputError
from spark_embed.progress import log
from spark_embed.storage.manifest import digest

_COPIED = dict.fromkeys(["train", "combine", "align"], "vectors")
_COPIED |= {"embed": "documents", "nearest": "neighbors", "recommend": "recommendations"}
_MARK = "spark-embed.result"  # a property of our tables: the digest of the result's manifest
_REMEDY = "Check the name of --output-table, and run the same command again."


class OutputTable:
    def __init__(self, spark: SparkSession, stage: str, name: object):
        """What would stop the copy shows before the stage's work."""
        if stage not in _COPIED:
            raise InputError(f"--output-table is not an option of {stage}. Remove it.")
        if not isinstance(name, str):
            raise InputError(f"--output-table is {name!r}; it must be text.")
        self._spark, self._copied, self._name = spark, _COPIED[stage], name.removeprefix(TABLE)
        self._table = catalog.quoted(self._name)
        self._held()

    def _held(self) -> str | None:
        """The table's mark; None if there is no table. Someone else's rows are an error."""
        spark, name = self._spark, self._name
        with explained(name, _REMEDY):
            if not spark.catalog.tableExists(self._table):
                return None
            catalog.refresh(spark, name)
            mark = catalog.properties(spark, name).get(_MARK)
            is_view = not catalog.provider(spark, name)
            if is_view or (mark is None and not spark.table(self._table).isEmpty()):
                raise InputError(
                    f"{name} is a view, or holds rows that spark-embed did not write. "
                    "Name a new or an empty table with --output-table."
                )
            return mark or ""

    def _mark(self, mark: str) -> None:
        self._spark.sql(f"ALTER TABLE {self._table} SET TBLPROPERTIES ('{_MARK}' = '{mark}')")

    def fill(self, result: Output) -> None:
        """The table keeps its format, partitions, grants and history."""
        spark, mark = self._spark, digest(result.manifest)
        if (held := self._held()) == mark:
            return
        rows = result[self._copied]
        with explained(self._name, _REMEDY):
            if held is None:
                rows.limit(0).write.saveAsTable(self._table)
            if dict((target := spark.table(self._table)).dtypes) != dict(rows.dtypes):
                columns = result.manifest["tables"][self._copied]
                raise InputError(
                    f"{self._name} does not have the columns {columns}. "
                    "Name another --output-table, or drop that table."
                )
            self._mark("unfinished")
            with settings.configured(spark, {"spark.sql.sources.partitionOverwriteMode": "static"}):
                rows.select(*target.columns).write.insertInto(self._table, overwrite=True)
            self._mark(mark)
        log.info("Wrote the table %s.", self._name)
        is_in_memory = settings.get(spark, "spark.sql.catalogImplementation") == "in-memory"
        if is_in_memory and self._name.count(".") < 2:
            log.warning(
                "Spark's own catalog is in memory here, and forgets its tables at the exit. "
                "To keep them, set spark.sql.catalogImplementation to hive."
            )
