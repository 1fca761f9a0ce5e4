import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.random_projection import johnson_lindenstrauss_min_dim

from fdakacz.sketching import random_projection, row_probabilities, row_sketch
from fdakacz.sketching.checks import dense

KINDS = ["gaussian", "sparse", "fast"]
DISTRIBUTIONS = ["uniform", "norm", "leverage", "root_leverage"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("points", ["coordinate vectors", "smooth curves"])
def test_projections_keep_all_distances(kind, points):
    count, dimension, distortion = 100, 4000, 0.4
    rows = np.eye(count, dimension)
    if points == "smooth curves":
        rows = np.cos(np.pi * np.outer(np.arange(count), np.linspace(0, 1, dimension)))
    size = johnson_lindenstrauss_min_dim(count, eps=distortion)
    ratios = pdist(random_projection(kind, size, dimension).apply(rows)) / pdist(rows)
    assert np.abs(ratios**2 - 1).max() < distortion


@given(st.sampled_from(KINDS), st.integers(1, 40), st.integers(1, 40))
def test_dense_rows_sparse_rows_and_the_adjoint_see_one_matrix(kind, size, dimension):
    projection = random_projection(kind, size, dimension)
    matrix = projection.apply(np.eye(dimension)).T
    rows = scipy.sparse.random_array((7, dimension), density=0.3, format="csr", rng=0)
    np.testing.assert_allclose(dense(projection.apply(rows)), rows @ matrix.T, atol=1e-12)
    np.testing.assert_allclose(projection.adjoint(np.eye(len(matrix))), matrix, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS + DISTRIBUTIONS)
def test_row_sketches_are_unbiased(kind):
    generator = np.random.default_rng(0)
    matrix = generator.normal(size=(60, 3)) * np.linspace(0.5, 2, 60)[:, None]
    sketches = [row_sketch(matrix, kind, 30, random_state=generator).apply(matrix.T) for _ in range(300)]
    mean = np.mean([sketch @ sketch.T for sketch in sketches], axis=0)
    assert np.linalg.norm(mean - matrix.T @ matrix) < 0.06 * np.linalg.norm(matrix.T @ matrix)


@pytest.mark.parametrize("columns", [10, 100])
def test_estimated_leverages_are_within_a_factor_of_three(columns):
    matrix = np.random.default_rng(0).standard_t(1.5, (3000, columns)) * np.logspace(0, -6, columns)
    exact = np.sum(np.linalg.qr(matrix)[0] ** 2, axis=1) / columns
    ratios = row_probabilities(matrix, "leverage") / exact
    assert ratios.min() > 1 / 3 and ratios.max() < 3


def test_a_sparse_projection_keeps_a_huge_matrix_sparse():
    rows = scipy.sparse.eye_array(100_000, 200_000, format="csr")
    reduced = random_projection("sparse", 10_000, 200_000).apply(rows)
    np.testing.assert_allclose(reduced.power(2).sum(axis=1), 1)


def test_an_unknown_projection_names_the_choices():
    with pytest.raises(ValueError, match=r"'hadamard'.*'gaussian'"):
        random_projection("hadamard", 2, 4)
