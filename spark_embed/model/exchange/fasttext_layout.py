"""fastText's .bin: a header, the dictionary, and the input and the output matrix, as raw numbers.

The input matrix has a row for each word, and then one for each bucket.
"""

import struct
from typing import NamedTuple

MAGIC, VERSION = 793712314, 12
CBOW, SKIPGRAM, SUPERVISED = 1, 2, 3
NEGATIVE_SAMPLING = 2

HEADER = struct.Struct("<14id3i2q")
ENTRY = struct.Struct("<qb")  # after a word and a zero byte: its count, and whether it is a label
MATRIX = struct.Struct("<?qq")  # whether it is quantized; its rows and columns


class Header(NamedTuple):
    magic: int
    version: int
    dim: int
    window: int
    epochs: int
    min_count: int
    negative: int
    word_ngrams: int
    loss: int
    model: int
    buckets: int
    min_n: int
    max_n: int
    rate_interval: int
    sample: float
    entries: int
    words: int
    labels: int
    tokens: int
    pruned: int  # buckets that quantizing has kept, or -1
