"""The errors that users are meant to read."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""


class ResourceError(InputError):
    """Too little disk or memory, or storage out of reach. The checkpoints stay for another try."""


class NoPairsError(InputError):
    """No word has a context. The stage, which has the counts, finds out why."""


_FULL = "No space left on device|[Qq]uota ?[Ee]xceeded"
_PASSING = errno.EIO, errno.EMFILE, errno.ENFILE, errno.ESTALE, errno.EROFS, errno.EFBIG
_OF_S3 = r"s3a\.AWS\w+Exception|AccessDeniedException: s3"
# The words are the system's, HDFS's or S3's, in Python's error or deep in a Java stack trace.
_STORAGE_FAULT = re.compile("|".join([_FULL, _OF_S3, *map(os.strerror, _PASSING)]))


def is_passing(error: BaseException | None) -> bool:
    """Whether the machine is the cause, even where the error is worded as one of the input."""
    if error is None:
        return False
    if isinstance(error, ResourceError | OSError) or _STORAGE_FAULT.search(str(error)):
        return True
    return is_passing(error.__context__)


@contextmanager
def explained_storage(output: str) -> Iterator[None]:
    """One message for a fault of a disk, with the system's own words for it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        said = [line.strip() for line in str(error).splitlines() if _STORAGE_FAULT.search(line)]
        # A lost connection is to a JVM that has died.
        if not (said or isinstance(error, OSError)) or isinstance(error, ConnectionError):
            raise
        cause = said[-1] if said else str(error)
        if re.search(_FULL, cause):
            raise ResourceError(
                f"A disk is full: that of {output}, or that of Spark's spark.local.dir ({cause}). "
                "Free some space, and run the same command again."
            ) from error
        raise ResourceError(
            f"Reading or writing failed on the way to {output} ({cause}). "
            "Mend that, and run the same command again."
        ) from error


@contextmanager
def explained_imports() -> Iterator[None]:
    """PySpark may have been left out, and it has floors of its own for pyarrow, pandas and gRPC."""
    try:
        yield
    except ImportError as error:
        if error.name in ("pyspark", "py4j"):
            raise InputError(
                "This needs PySpark, which is not installed. "
                "Run `pip install pyspark`, or run the job with spark-submit."
            ) from None
        if error.name == "optuna":
            raise InputError("This needs Optuna on the driver. Run `pip install optuna`.") from None
        if "must be installed" in str(error):
            raise InputError(f"PySpark lacks a library: {error}") from None
        raise


def diverged(sign: str) -> InputError:
    return InputError(f"Training diverged: {sign}. Lower --learning-rate.")


def no_pairs() -> InputError:
    return NoPairsError("There is nothing to train on or count. Give words that occur together.")
