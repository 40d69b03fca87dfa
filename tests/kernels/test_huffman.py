import heapq

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spark_embed.kernels.word2vec import huffman


@given(st.lists(st.integers(1, 9) | st.integers(2**32, 2**50), min_size=2, max_size=60))
def test_the_code_is_as_short_as_a_heap_makes_it(counts):
    counts = sorted(counts, reverse=True)
    heap, length = counts[::-1], 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        length += joined
        heapq.heappush(heap, joined)
    depths = huffman.build(np.array(counts)).depths[: len(counts)]
    assert depths @ np.array(counts) == length
    assert (0.5**depths).sum() == 1
