import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression, lsq_linear, minimize

from fdakacz.solvers import constrained_sgd

COUNT, DIMENSION, PENALTY = 400, 12, 1e-6
GENERATOR = np.random.default_rng(0)
GRID = np.linspace(0, 1, 300)
BASIS = np.cos(np.pi * np.outer(GRID, np.arange(DIMENSION))) / np.arange(1, DIMENSION + 1) ** 2
ROWS = (GENERATOR.normal(size=(COUNT, DIMENSION)) + 0.5) / np.arange(1, DIMENSION + 1) ** 3
TARGETS = ROWS @ np.linalg.lstsq(BASIS, np.sin(7 * GRID) + GRID)[0] + 0.02 * GENERATOR.normal(size=COUNT)
SHAPES = {
    "non-negative": (-BASIS, 0),
    "increasing": (-np.diff(BASIS, axis=0), 0),
    "convex": (-np.diff(BASIS, 2, axis=0), 0),
    "bounded": (np.vstack([BASIS, -BASIS]), np.repeat([1, -0.2], len(GRID))),
}


def whitened(pilot):
    """Return the rows, penalties and change of variables that whiten the problem on its first rows."""
    values, vectors = np.linalg.eigh(ROWS[:pilot].T @ ROWS[:pilot] / pilot)
    change = vectors / np.sqrt(values + PENALTY)
    return ROWS @ change, PENALTY / (values + PENALTY), change


def objective(x):
    return np.mean((ROWS @ x - TARGETS) ** 2) / 2 + PENALTY * (x @ x) / 2


def least_objective(normals, limits):
    rows, _, change = whitened(COUNT)
    lengths = np.linalg.norm(normals @ change, axis=1)
    normals, limits, free = normals @ change / lengths[:, None], limits / lengths, TARGETS @ rows / COUNT
    constraint = {"type": "ineq", "fun": lambda u: limits - normals @ u, "jac": lambda _: -normals}
    options = {"method": "SLSQP", "constraints": constraint, "tol": 1e-15, "jac": lambda u: u - free}
    return objective(change @ minimize(lambda u: (u - free) @ (u - free) / 2, free, **options).x)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("pilot", "excess"), [(COUNT, 1e-8), (100, 1e-2)])
def test_a_slope_keeps_its_shape_and_is_near_the_quadratic_programme(shape, pilot, excess):
    normals, limits = SHAPES[shape]
    rows, penalty, change = whitened(pilot)
    scales = 10 ** np.random.default_rng(1).uniform(-8, 8, len(normals))
    solution = constrained_sgd(
        rows, TARGETS, scales[:, None] * normals @ change, scales * limits, penalty=penalty
    )
    x, least = change @ solution.x, least_objective(normals, limits)
    assert (normals @ x - limits).max() < 1e-11
    assert objective(x) == pytest.approx(least, rel=excess)
    assert objective(x) - least <= solution.gap + 1e-9 * least
    assert solution.converged or pilot < COUNT


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_bounds_match_scipy_without_whitening(container):
    rows, weights = ROWS * np.arange(1, DIMENSION + 1), np.linspace(0, 2, COUNT)
    exact = lsq_linear(np.sqrt(weights)[:, None] * rows, np.sqrt(weights) * TARGETS, (0, np.inf), "bvls").x
    solution = constrained_sgd(container(rows), TARGETS, -np.eye(DIMENSION), 0, weights=weights)
    assert solution.converged
    np.testing.assert_allclose(solution.x, exact, atol=1e-3)


@given(st.lists(st.floats(-100, 100).map(lambda value: round(value, 3)), min_size=2, max_size=30))
def test_an_increasing_fit_to_points_is_isotonic_regression(values):
    identity = np.eye(len(values))
    solution = constrained_sgd(identity, values, -np.diff(identity, axis=0), 0)
    np.testing.assert_allclose(solution.x, isotonic_regression(values).x, atol=1e-9)


def test_one_pass_on_a_hard_problem_is_feasible_and_says_that_it_is_rough():
    normals, _ = SHAPES["convex"]
    solution = constrained_sgd(ROWS, TARGETS, normals, 0, max_passes=1)
    assert (normals @ solution.x).max() < 1e-12 and not solution.converged


def test_equal_bounds_and_empty_constraints_are_met():
    normals = np.vstack([BASIS, -BASIS, np.zeros(DIMENSION)])
    limits = np.append(np.repeat([0.7, -0.7], len(GRID)), 0)
    np.testing.assert_allclose(BASIS @ constrained_sgd(ROWS, TARGETS, normals, limits, max_passes=2).x, 0.7)


@pytest.mark.parametrize(("normals", "limits"), [([[1.0], [-1.0]], [0, -1]), ([[0.0]], -1)])
def test_contradictory_constraints_are_refused(normals, limits):
    with pytest.raises(ValueError, match="no point meets"):
        constrained_sgd([[1.0]], [1.0], normals, limits)
