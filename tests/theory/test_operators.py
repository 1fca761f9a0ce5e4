import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose

from fdakacz import theory

A = np.random.default_rng(0).normal(size=(9, 4))


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("order", ["uniform", "norm"])
def test_traces_and_source_norms_equal_dense_matrix_powers(container, order):
    dense = A.T @ A / np.sum(A**2) if order == "norm" else sum(np.outer(a, a) / (a @ a) for a in A) / 9
    operator = theory.row_operator(container(np.vstack([A, np.zeros(4)])), order)
    for power in (0, 0.3, 1):
        assert_allclose(operator.trace(power), np.trace(scipy.linalg.fractional_matrix_power(dense, power)))
        expected = np.linalg.norm(scipy.linalg.fractional_matrix_power(dense, -power) @ A[0])
        assert_allclose(operator.source_norm(A[0], power), expected)


def test_a_vector_outside_the_span_has_no_positive_source_exponent():
    operator = theory.row_operator([[1, 1, 0], [2, 2, 0]])
    assert operator.rank == 1
    assert_allclose([operator.source_norm([3, 0, 4], power) for power in (0, 0.1)], [5, np.inf])
    assert_allclose(operator.source_norm([1, 1, 0], 2), np.sqrt(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.row_operator(A, "shuffled"), "independent draws"),
        (lambda: theory.row_operator(0 * A), "every row"),
        (lambda: theory.row_operator(A[0]), "one equation per row"),
        (lambda: theory.row_operator(A).source_norm(A[0], -1), "power is -1"),
        (lambda: theory.random_system(A, np.ones(3)), "4 columns"),
        (lambda: theory.random_system(A, A[0], sigma=-1), "sigma is -1"),
        (lambda: theory.divergence_example(0), "at least 1"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
