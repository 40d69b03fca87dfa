"""Some groups' events, in order. Nothing here depends on the order in which the rows came."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from spark_embed.corpus.text.tokenized import Tokenized


def hashes(ids: pa.Array) -> np.ndarray:
    """64 bits each. Models store some, so they must never change."""
    encoded = ids.dictionary_encode()
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    return np.asarray(hash_array(distinct, categorize=False)[encoded.indices.to_numpy()])


def group_names(columns: list[pa.Array]) -> pa.Array:
    """Several ids make a JSON list."""
    if len(columns) == 1:
        return columns[0]
    quoted = []
    for encoded in (column.dictionary_encode() for column in columns):
        texts = [json.dumps(text, ensure_ascii=False) for text in encoded.dictionary.to_pylist()]
        quoted.append(pa.array(texts, pa.string()).take(encoded.indices))
    return pc.binary_join_element_wise("[", pc.binary_join_element_wise(*quoted, ","), "]", "")


class Histories(NamedTuple):
    """Sorted by owner, time and mark."""

    rows: np.ndarray  # where each event was in its batch
    owners: np.ndarray  # the hash of the group
    times: np.ndarray
    marks: np.ndarray  # a hash of the group and the item, which breaks ties in time

    @staticmethod
    def of(events: pa.RecordBatch) -> "Histories":
        owners, times = events["owner"].to_numpy(), events["time"].to_numpy()
        marks = hash_array(owners ^ hashes(events["item"]))
        order = np.lexsort((marks, times, owners))
        return Histories(order, owners[order], times[order], marks[order])

    def where(self, is_kept: np.ndarray) -> "Histories":
        return Histories(*(column[is_kept] for column in self))

    @property
    def is_first(self) -> np.ndarray:
        """Of its group."""
        return np.append(True, self.owners[1:] != self.owners[:-1])[: len(self.rows)]

    @property
    def lasts(self) -> np.ndarray:
        """For each event, the place of its group's last."""
        starts = np.flatnonzero(self.is_first)
        sizes = np.diff(starts, append=len(self.rows))
        return np.repeat(starts + sizes - 1, sizes)

    @property
    def stamps(self) -> np.ndarray:
        """A hash of each whole event. A time's spelling may change it below the millisecond."""
        moments = hash_array(np.rint(self.times * 1000) + 0.0)
        return np.asarray(hash_array(self.marks ^ moments).view(np.int64))

    def latest(self, most: int) -> "Histories":
        return self.where(self.lasts - np.arange(len(self.rows)) < most)

    def distinct(self) -> "Histories":
        """Without the repeats of an item at one time in one group."""
        changes = (self.times[1:] != self.times[:-1]) | (self.marks[1:] != self.marks[:-1])
        return self.where(self.is_first | np.append(True, changes)[: len(self.rows)])

    def are_last(self) -> np.ndarray:
        """Each group's last event and its repeats, unless the group has no other."""
        lasts = self.lasts
        same = (self.times == self.times[lasts]) & (self.marks == self.marks[lasts])
        return np.asarray(same & ~same[self.is_first][np.cumsum(self.is_first) - 1])

    def documents(self, items: pa.Array, gap: float = np.inf) -> Tokenized:
        """One for each group, or for each of its sessions."""
        starts = np.flatnonzero(self.is_first | (np.diff(self.times, prepend=self.times[:1]) > gap))
        encoded = items.take(self.rows).dictionary_encode()
        lengths = np.diff(starts, append=len(self.rows)).astype(np.int32)
        return Tokenized(encoded.dictionary, encoded.indices.to_numpy(), lengths)

    def lists(self, items: pa.Array, owners: np.ndarray) -> pa.ListArray:
        """The items of each of these owners, which rise and include all that there are."""
        bounds = np.append(np.searchsorted(self.owners, owners), len(self.rows)).astype(np.int32)
        return pa.ListArray.from_arrays(bounds, items.take(self.rows))
