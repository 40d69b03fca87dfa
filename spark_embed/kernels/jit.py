"""How kernels are compiled, and where the machine code is cached."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import numba
from numba.core.caching import _CacheLocator
from platformdirs import user_cache_dir


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _sources(entry)
        elif entry.name.endswith(".py"):
            yield entry.read_bytes()


@cache
def source_digest(package: str = __package__) -> str:
    return hashlib.sha256(b"".join(_sources(files(package)))).hexdigest()[:16]


@cache
def _cache_folder() -> str:
    # Containers often have no writable home. Spark gives each executor a folder for its workers.
    usual = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("spark-embed")
    executors = os.environ.get("SPARK_LOCAL_DIRS", "") if "SPARK_REUSE_WORKER" in os.environ else ""
    for root in filter(None, (usual, executors.partition(",")[0])):
        with suppress(OSError):
            os.makedirs(folder := os.path.join(root, source_digest()), 0o700, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            if root == usual or os.stat(folder).st_uid == os.getuid():  # The cache is code.
                return folder
    folder = tempfile.mkdtemp(prefix="spark-embed-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class PackageLocator(_CacheLocator):
    """Keys the cache on every kernel file, and works from a zip.

    Numba's own locators watch one file, so an edit to a callee would leave stale code.
    """

    def get_cache_path(self) -> str:
        return _cache_folder()

    def get_source_stamp(self) -> str:
        return source_digest()

    def get_disambiguator(self) -> str:
        return "0"

    @classmethod
    def from_function(cls, py_func: object, py_file: str) -> "PackageLocator":
        return cls()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and cache it on disk."""
    config: Any = numba.config
    usual = config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = f"{__name__}.PackageLocator"
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(
            function
        )
    finally:
        config.CACHE_LOCATOR_CLASSES = usual


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece of a kernel. It cannot allocate, so it pays for no reference counts."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, error_model="numpy", **options)(function)
