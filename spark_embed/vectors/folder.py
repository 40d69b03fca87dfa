"""Reading an output folder with pyarrow."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from spark_embed import manifest
from spark_embed.errors import InputError
from spark_embed.manifest import Manifest
from spark_embed.settings import TextSettings
from spark_embed.text.tokenizer import Tokenizer


class Folder:
    def __init__(self, location: str | os.PathLike[str]):
        self.name = os.fspath(location)
        try:
            self._system, path = fs.FileSystem.from_uri(
                self.name if ":/" in self.name else os.path.abspath(self.name)
            )
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"Cannot open {self.name}: {error}. Copy it to a local folder."
            ) from None
        # A swap that was cut short leaves the newest finished result under its interim name.
        for self._path in (path.rstrip("/") + manifest.NEXT, path):
            if found := self._manifest():
                self.manifest = found
                return
        raise InputError(
            f"{self.name} holds no finished result ({manifest.FILE} is missing). "
            "Name the --output folder of a run that ended well."
        )

    def _manifest(self) -> Manifest | None:
        file = f"{self._path}/{manifest.FILE}"
        if not self._system.get_file_info(file).is_file:
            return None
        with self._system.open_input_stream(file) as stream:
            return manifest.loads(stream.read(), self.name)

    def _dataset(self, name: str) -> Callable[..., pq.ParquetDataset]:
        if name not in self.manifest["tables"]:
            raise InputError(
                f"{self.name} is the output of `{self.manifest['stage']}` and has no {name}. "
                "Name the output of a stage that writes it."
            )
        return partial(pq.ParquetDataset, f"{self._path}/{name}", self._system)

    def table(self, name: str, filters: list[tuple[str, str, Any]] | None = None) -> pa.Table:
        try:
            table = self._dataset(name)(filters=filters).read()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.name}/{name} is damaged ({error}). Copy it again.") from None
        if filters is None:
            manifest.expect(self.manifest, name, len(table), self.name)
        return table

    def batches(
        self, name: str, columns: list[str] | None = None, rows: int = 1 << 20
    ) -> Iterator[pa.RecordBatch]:
        """In the order of the files, one batch in memory at a time."""
        for file in sorted(self._dataset(name)().files):
            with pq.ParquetFile(file, filesystem=self._system, pre_buffer=False) as opened:
                yield from opened.iter_batches(rows, columns=columns)

    def vocabulary(self, name: str = "vocabulary") -> pa.Table:
        return self.table(name).sort_by("id")

    def parameters(self, matrix: str) -> tuple[np.ndarray, np.ndarray]:
        """One matrix's ids and rows."""
        table = self.table("parameters", [("matrix", "=", matrix)]).sort_by("id")
        if matrix == "word":
            manifest.expect(self.manifest, "vocabulary", len(table), self.name)
        return table["id"].to_numpy(), as_matrix(table["vector"])

    def tokenizer(self) -> Tokenizer:
        phrases = self.table("phrases") if "phrases" in self.manifest["tables"] else None
        return Tokenizer(TextSettings.within(self.manifest["settings"]), phrases)


def as_matrix(column: pa.ChunkedArray) -> np.ndarray:
    values = np.concatenate([chunk.flatten().to_numpy() for chunk in column.chunks])
    return values.reshape(len(column), -1)
