"""What every reader of another program's vectors is told, and what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from spark_embed.config.fields import Settings, option, same
from spark_embed.config.reading import ReadSettings
from spark_embed.config.settings import MAX_DIM, MAX_TOKEN_BYTES, MAX_VOCABULARY

MAX_ENTRY_BYTES = MAX_TOKEN_BYTES + 40 * MAX_DIM

Batch = tuple[list[bytes], np.ndarray]
Format = Literal[
    "word2vec-text", "word2vec-binary", "glove", "projector", "dl4j", "mllib", "fasttext", None
]


@dataclass(frozen=True, kw_only=True)
class ImportSettings(Settings):
    format: Format = option(None, "By default, as the file shows.")
    encoding: str = same(ReadSettings, "encoding", "utf-8", help="Of the words.")
    member: str | None = option(None, "The file to read in a zip or tar archive.")
    labels: str | None = option(None, "The words of a Projector file, one on each line.")
    limit: int | None = option(None, "Read only the first entries.", 1, MAX_VOCABULARY)
    dim: int | None = option(
        None, "The numbers that end a line of text; all before them is the word.", 1, MAX_DIM
    )
    skip_bad: bool = option(False, "Leave out, and count, words that are not in the encoding.")

    def __post_init__(self) -> None:
        super().__post_init__()
        ReadSettings(encoding=self.encoding)  # refuses an unknown name


class Contents(NamedTuple):
    format: str
    size: int  # as the file states it, if it does
    dim: int
    batches: Iterator[Batch]
    encoding: str = "utf-8"  # of the words in the batches
    member: str | None = None
    counts: np.ndarray | None = None  # if the file keeps any
