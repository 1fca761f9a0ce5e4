"""The factorizations that go through a Gram matrix, against matrices built from a known SVD."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fdakacz.arrays.linalg import orthonormal, svd, truncated_svd

SHAPES = st.sampled_from([(5, 9), (60, 400), (900, 40), (150, 150), (1, 20_000)])


def with_spectrum(shape, decades, missing, seed):
    generator, rank = np.random.default_rng(seed), max(min(shape) - missing, 1)
    left, right = (np.linalg.qr(generator.normal(size=(size, rank)))[0] for size in shape)
    singular = np.logspace(0, -decades, rank)
    return left * singular @ right.T, singular


@given(SHAPES, st.integers(0, 12), st.integers(0, 3), st.integers(0, 99))
def test_small_singular_values_survive_the_gram_matrix(shape, decades, missing, seed):
    matrix, expected = with_spectrum(shape, decades, missing, seed)
    left, singular, right = truncated_svd(matrix, 1e-13)
    np.testing.assert_allclose(singular, expected, rtol=1e-6, atol=1e-15)
    np.testing.assert_allclose(left * singular @ right, matrix, atol=1e-11)
    for vectors in (left.T, right):
        np.testing.assert_allclose(vectors @ vectors.T, np.eye(len(singular)), atol=1e-6)


@pytest.mark.parametrize("shape", [(3, 2), (300, 200), (0, 4)])
def test_a_matrix_below_the_floor_has_an_empty_svd(shape):
    left, singular, right = truncated_svd(np.full(shape, 1e-9), 1e-3)
    assert (left.shape, singular.shape, right.shape) == ((shape[0], 0), (0,), (0, shape[1]))


@given(st.integers(0, 16), st.integers(0, 3), st.sampled_from([1e-200, 1.0, 1e200]), st.integers(0, 99))
def test_tall_matrices_are_factored_to_rounding_however_dependent(decades, missing, scale, seed):
    matrix, expected = with_spectrum((900, 40), decades, missing, seed)
    basis = orthonormal(scale * matrix)
    np.testing.assert_allclose(basis.T @ basis, np.eye(40), atol=1e-13)
    np.testing.assert_allclose(basis @ (basis.T @ matrix), matrix, atol=1e-13)
    np.testing.assert_allclose(svd(scale * matrix)[1][: len(expected)] / scale, expected, atol=1e-13)
