import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fdakacz.solvers import sweep


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
@given(chunk=st.integers(1, 50), seed=st.integers(0, 99))
def test_a_sweep_in_chunks_of_any_size_equals_its_definition(container, chunk, seed):
    rng = np.random.default_rng(seed)
    A, y = rng.normal(size=(9, 5)) * (rng.random((9, 5)) < 0.5), rng.normal(size=9)
    rows, lengths, shares = (
        rng.integers(9, size=40),
        rng.uniform(0, 0.2, 40),
        rng.choice([0, 0.1, 0.5, 1], 40),
    )
    state = rng.normal(size=(2, 5))
    x, mean = state.copy()
    for i, length, share in zip(rows, lengths, shares, strict=True):
        x += length * (y[i] - A[i] @ x) * A[i]
        mean += share * (x - mean)
    for k in range(0, 40, chunk):
        sweep(container(A), y, *state, rows[k : k + chunk], lengths[k : k + chunk], shares[k : k + chunk])
    assert_allclose(state, [x, mean], atol=1e-12)


@pytest.mark.parametrize(
    ("width", "rows", "message"), [(3, [0], "shape"), (2, [0, 1], "one length"), (2, [2], "outside")]
)
def test_a_sweep_refuses_arrays_that_do_not_fit(width, rows, message):
    with pytest.raises((ValueError, IndexError), match=message):
        sweep(np.eye(2), np.ones(2), np.zeros(width), np.zeros(width), np.array(rows), np.ones(1), np.ones(1))


def test_a_sweep_refuses_a_matrix_stored_by_columns():
    with pytest.raises(TypeError, match="tocsr"):
        sweep(scipy.sparse.csc_array(np.eye(1)), *np.ones((3, 1)), np.array([0]), *np.ones((2, 1)))
