"""Randomized SVD, column selection and CUR, each against the best error at its rank."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from fdakacz.sketching import cur, randomized_svd, select_columns

KINDS = ["gaussian", "sparse", "fast"]
METHODS = ["qr", "uniform", "norm", "leverage", "root_leverage"]
SPECTRA = {
    "slow": np.arange(1, 121) ** -0.5,
    "fast": np.arange(1, 121) ** -2.0,
    "steep": 0.7 ** np.arange(120),
}


def with_spectrum(values):
    generator = np.random.default_rng(1)
    left, right = (np.linalg.qr(generator.normal(size=(size, len(values))))[0] for size in (200, 150))
    return left * values @ right.T


def error_of(parts, matrix):
    return np.linalg.norm(matrix - parts.left * parts.values @ parts.right)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_randomized_svd_is_within_a_percent_of_the_best(kind, spectrum):
    matrix = with_spectrum(SPECTRA[spectrum])
    parts = randomized_svd(matrix, 10, projection=kind)
    assert error_of(parts, matrix) < 1.01 * np.linalg.norm(SPECTRA[spectrum][10:])
    assert parts.error == pytest.approx(error_of(parts, matrix) / np.linalg.norm(matrix))


def test_power_steps_help_on_a_slow_spectrum():
    matrix = with_spectrum(SPECTRA["slow"])
    errors = [error_of(randomized_svd(matrix, 10, power_steps=steps), matrix) for steps in range(3)]
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("spectrum", "tolerance"), [("slow", 0.3), ("slow", 1e-3), ("fast", 1e-3), ("steep", 1e-11)]
)
def test_a_tolerance_is_met_at_nearly_the_least_rank(kind, spectrum, tolerance):
    values = SPECTRA[spectrum]
    matrix, allowed = with_spectrum(values), tolerance * np.linalg.norm(values)
    parts = randomized_svd(matrix, tolerance=tolerance, projection=kind)
    least = next(rank for rank in range(121) if np.linalg.norm(values[rank:]) <= allowed)
    assert error_of(parts, matrix) <= allowed
    assert len(parts.values) <= least + 2


def test_a_rank_caps_the_search_for_a_tolerance():
    parts = randomized_svd(with_spectrum(SPECTRA["slow"]), 20, tolerance=1e-3)
    assert len(parts.values) == 20 and parts.error > 1e-3


@given(st.integers(1, 50), st.integers(1, 50), st.sampled_from([0, 0.02, 0.5]), st.sampled_from(KINDS))
def test_sparse_matrices_of_any_shape_and_rank_are_reproduced(height, width, density, kind):
    matrix = scipy.sparse.random_array((height, width), density=density, rng=0)
    parts = randomized_svd(matrix, tolerance=1e-10, projection=kind)
    assert error_of(parts, matrix.toarray()) < 1e-8
    np.testing.assert_allclose(parts.left.T @ parts.left, np.eye(len(parts.values)), atol=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_chosen_columns_and_rows_come_near_the_best_error(method, container):
    matrix, best = with_spectrum(SPECTRA["fast"]), np.linalg.norm(SPECTRA["fast"][10:])
    factor = 2 if method == "qr" else np.sqrt(11)  # The best subset in the worst case has √(k + 1).
    chosen = matrix[:, select_columns(container(matrix), 10, method=method)]
    assert np.linalg.norm(matrix - chosen @ np.linalg.lstsq(chosen, matrix)[0]) < factor * best
    parts = cur(container(matrix), 10, 10, method=method)
    assert (
        np.linalg.norm(matrix - matrix[:, parts.columns] @ parts.core @ matrix[parts.rows])
        < 2**0.5 * factor * best
    )


@pytest.mark.parametrize("method", ["qr", "leverage"])
def test_a_faint_column_that_no_other_resembles_is_chosen(method):
    generator = np.random.default_rng(0)
    matrix = np.outer(generator.normal(size=50), generator.uniform(1, 2, 300))
    matrix[:, 77] = 1e-3 * generator.normal(size=50)
    assert 77 in select_columns(matrix, 8, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_columns_are_distinct_even_beyond_the_rank(method):
    assert sorted(select_columns(np.eye(2, 6), 6, method=method)) == list(range(6))


def test_cur_survives_far_more_columns_than_the_numerical_rank():
    matrix = with_spectrum(0.1 ** np.arange(120))
    parts = cur(matrix, 40, 40)
    assert np.linalg.norm(matrix - matrix[:, parts.columns] @ parts.core @ matrix[parts.rows]) < 1e-6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(3),), "neither"),
        ((np.eye(3), 4), "from 1 to 3"),
        (([[np.nan]], 1), "NaN"),
        (([1, 2], 1), "shape"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        randomized_svd(*arguments)
