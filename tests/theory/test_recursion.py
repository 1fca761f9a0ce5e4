import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fdakacz import theory
from fdakacz.solvers import Decaying, FiniteHorizon, kaczmarz

A = np.array([[1, 0, 0.5], [0.3, 2, 0], [0.2, -0.4, 0.6], [1, 1, 1]])
X, U = np.array([1, -2, 0.5]), np.array([1, 1, 0])


def assert_within_sampling_error(samples, expected):
    assert np.all(np.abs(samples.mean(axis=0) - expected) < 4 * samples.std(axis=0) / np.sqrt(len(samples)))


@pytest.mark.parametrize("step", [1.4, Decaying(0.9, 0.5), FiniteHorizon(0.5, 0.5)], ids=repr)
def test_the_recursion_is_the_mean_over_every_path_of_the_solver(step):
    probabilities, expected = np.array([0.1, 0.2, 0.3, 0.4]), np.zeros((3, 3))
    for rows in map(list, itertools.product(range(4), repeat=3)):
        # Only the noise's first two moments matter, so three orthogonal columns of signs stand for it.
        for noise in 0.7 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]):
            error = kaczmarz(A[rows], A[rows] @ X + noise, order="cyclic", step=step, passes=1).x - X
            expected += probabilities[rows].prod() / 4 * np.outer(error, error)
    system = theory.random_system(A, X, sigma=0.7, order=probabilities)
    assert_allclose(list(theory.second_moments(system, 3, step))[-1], expected)
    errors = theory.exact_errors(system, [2, 3], step, U).sel(step=3)
    prediction = probabilities @ (np.diag(A @ expected @ A.T) / np.diag(A @ A.T))
    assert_allclose(errors.to_array(), [np.trace(expected), prediction, U @ expected @ U])


@pytest.mark.parametrize("order", ["uniform", "norm", [5, 1, 0, 2]], ids=str)
def test_the_solver_draws_its_rows_as_the_recursion_assumes(order):
    settings = {"order": order, "step": 0.6, "passes": 4, "tolerance": None, "record": [1, 4, 12]}
    paths = np.array([kaczmarz(A, A @ X, random_state=seed, **settings).history["x"] for seed in range(400)])
    exact = theory.exact_errors(theory.random_system(A, X, order=order), [1, 4, 12], 0.6)
    assert_within_sampling_error(np.sum((paths - X) ** 2, axis=2), exact.error.values)


@pytest.mark.parametrize("step", [1.0, Decaying(), FiniteHorizon(0.5, 0.5)], ids=repr)
def test_simulation_agrees_with_the_recursion(step):
    arguments = theory.random_system(A, X, sigma=0.5, order="norm"), [3, 20, 150], step, U
    paths, exact = theory.simulate(*arguments, repeats=300), theory.exact_errors(*arguments)
    for name in ("error", "prediction_error", "weak_error"):
        assert_within_sampling_error(paths[name].values, exact[name].values)


def test_the_recursion_refuses_steps_that_diverge():
    with pytest.raises(ValueError, match=r"\(0, 2\)"):
        theory.exact_errors(theory.random_system(A, X), 10, 2.0)
