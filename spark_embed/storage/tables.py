"""The tables of a finished folder, each checked against the manifest, whatever reads them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from spark_embed.errors import InputError
from spark_embed.storage import integrity, manifest
from spark_embed.storage.integrity import Census, Sizes
from spark_embed.storage.manifest import Manifest
from spark_embed.storage.paths import StoragePath


class Tables(ABC):
    """A finished folder, read by pyarrow (`Folder`) or by Spark (`engine.output.Output`)."""

    path: StoragePath
    manifest: Manifest

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def _read(
        self, name: str, columns: Sequence[str] | None, keys: pa.Array | None
    ) -> pa.Table: ...

    @abstractmethod
    def _checksums(self, files: Sizes) -> dict[str, int]: ...

    @abstractmethod
    def _census(self, table: str) -> Census: ...

    @abstractmethod
    def _documents(self) -> Iterator[pa.ListArray]: ...

    def parts(self, table: str) -> Sizes:
        """A table's files, once their names and sizes are found right."""
        self.require(table)
        sizes = integrity.part_sizes(self.path, table)
        integrity.check_sizes(self.manifest, table, sizes, self.name)
        return sizes

    def _all_parts(self, tables: Iterable[str]) -> Sizes:
        return {file: size for table in tables for file, size in self.parts(table).items()}

    def verify(self, *tables: str) -> None:
        """Raise an InputError that names a damaged file of these tables; by default, of any."""
        files = self._all_parts(tables := tables or tuple(self.manifest["tables"]))
        if "files" in self.manifest:
            integrity.check_checksums(self.manifest["files"], self._checksums(files), self.name)
        else:
            self.recount(*tables)

    def recount(self, *tables: str) -> None:
        """Compare the tables' rows with the manifest's counts."""
        for table in tables:
            integrity.check_census(self.manifest, table, self._census(table), self.name)

    def content_digest(self) -> str:
        """Of the tables and the settings, wherever the folder is. It does not `verify` them."""
        if (files := self.manifest.get("files")) is None:
            sizes = self._all_parts(self.manifest["tables"])
            files = integrity.described(sizes, self._checksums(sizes))
        return manifest.digest([self.manifest["settings"], files])

    def has(self, table: str) -> bool:
        return table in self.manifest["tables"]

    def require(self, table: str) -> None:
        if not self.has(table):
            raise InputError(
                f"{self.name} is the output of `{self.manifest['stage']}` and has no {table}. "
                "Name the output of a stage that writes it."
            )

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self._read(name, columns, None)

    def rows_of(self, name: str, keys: pa.Array) -> pa.Table:
        """Those with one of the keys in the first column. The rest are never in memory together."""
        return self._read(name, None, keys)

    def vocabulary(self, name: str = "vocabulary") -> pa.Table:
        return self.table(name).sort_by("id")

    def token_lists(self) -> Iterator[pa.ListArray]:
        """The documents of `tokens` as lists of words, one batch in memory at a time."""
        self.require("tokens")
        words = self.vocabulary()["word"].combine_chunks()
        for ids in self._documents():
            yield pa.ListArray.from_arrays(ids.offsets, words.take(ids.values))

    def phrases(self) -> pa.Table | None:
        table = self.table("phrases") if self.has("phrases") else None
        return table.sort_by([("pass", "ascending"), ("score", "descending")]) if table else None
