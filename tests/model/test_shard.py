import numpy as np
import pytest

from spark_embed.kernels.norms import unit_rows
from spark_embed.model.parameters import NamedRows
from spark_embed.model.shard import EFFORTS, Shard


@pytest.mark.parametrize(("dim", "distinct", "top"), [(1, 600, 3), (7, 600, 200), (600, 5, 3)])
def test_odd_shards_answer_in_full(dim, distinct, top):
    """With repeated and zero vectors, and with more neighbours than a few cells hold."""
    rows = np.resize(np.random.default_rng(0).normal(size=(distinct, dim)), (600, dim))
    rows[::50] = 0
    ids, rows = np.arange(600, dtype=np.int32), unit_rows(np.float32(rows))
    shard, cosines = Shard([NamedRows("", ids, rows)], 600, dim), rows @ rows.T
    np.fill_diagonal(cosines, -2)
    for effort in EFFORTS[0], EFFORTS[-1]:
        best, near = shard.search(ids, rows, top, effort)
        assert np.allclose(best, np.take_along_axis(cosines, near, 1), atol=1e-5)
        assert np.diff(np.sort(near)).all()
    assert np.allclose(best, -np.sort(-cosines)[:, :top], atol=1e-5)
