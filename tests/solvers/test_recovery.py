import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from fdakacz.sketching import random_projection
from fdakacz.solvers import Reduction, newton, sdca, solve_reduced
from fdakacz.solvers.losses import LOSSES

KINDS = ["gaussian", "sparse", "fast"]
COUNT, DIMENSION, RANK = 80, 2000, 3
GENERATOR = np.random.default_rng(0)
SPAN = np.linalg.qr(GENERATOR.normal(size=(DIMENSION, RANK)))[0].T
SCORES = GENERATOR.normal(size=(COUNT, RANK))
LABELS = np.sign(SCORES[:, 0] + 0.5 * GENERATOR.normal(size=COUNT))
NOISE = GENERATOR.normal(size=(COUNT, DIMENSION)) / np.sqrt(DIMENSION)


def distance(solution, exact):
    return np.linalg.norm(solution.x - exact) / np.linalg.norm(exact)


def optimum(rows, **problem):
    basis = np.linalg.qr(rows.T)[0]
    return basis @ newton(rows @ basis, LABELS, tolerance=1e-11, **problem).x


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", ["squared", "squared_hinge", "logistic"])
def test_on_low_rank_rows_dual_recovery_keeps_its_bound_and_naive_recovery_fails(kind, loss):
    rows, problem, size = SCORES @ SPAN, {"loss": loss, "penalty": 0.01}, 128
    image = random_projection(kind, size, DIMENSION).apply(SPAN)
    distortion = np.linalg.norm(image @ image.T - np.eye(RANK), 2)
    naive, dual, iterated = (
        solve_reduced(rows, LABELS, Reduction(size, kind, recovery), tolerance=1e-10, **problem)
        for recovery in ("naive", "dual", "iterated")
    )
    exact = optimum(rows, **problem)
    assert distance(dual, exact) <= distortion / (1 - distortion)
    assert distance(naive, exact) > np.sqrt(DIMENSION / size) / 2
    assert iterated.converged and distance(iterated, exact) < 1e-4
    assert not naive.converged and not dual.converged


def test_dual_sparse_recovery_beats_dual_recovery_on_full_rank_rows_with_a_sparse_dual():
    dual = np.where(np.arange(COUNT) < 3, 1.0, 0.0)
    exact = -dual @ NOISE  # with λn = 1
    plain, sparse = (
        solve_reduced(
            NOISE, NOISE @ exact - dual, Reduction(256, recovery=name, threshold=0.2), penalty=1 / COUNT
        )
        for name in ("dual", "dual_sparse")
    )
    assert distance(sparse, exact) < 0.7 * distance(plain, exact)


def test_for_the_squared_hinge_the_threshold_only_rescales():
    plain, sparse = (
        solve_reduced(NOISE, LABELS, Reduction(32, recovery=name), loss="squared_hinge", penalty=0.01)
        for name in ("dual", "dual_sparse")
    )
    assert distance(sparse, 0.9 * plain.x) < 1e-3


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("tail", "penalty"), [(1e-3, 1e-9), (1, 1e-4)])
def test_the_default_is_right_where_dual_recovery_is_far_off_and_says_so(loss, tail, penalty):
    rows, problem = (
        SCORES @ SPAN + tail * NOISE,
        {"loss": loss, "penalty": penalty, "weights": np.arange(COUNT)},
    )
    exact = optimum(rows, **problem)
    safe = solve_reduced(rows, LABELS, Reduction(8), **problem)
    assert safe.converged and distance(safe, exact) < 0.01
    for recovery in ("dual", "iterated"):
        rough = solve_reduced(rows, LABELS, Reduction(8, recovery=recovery), **problem)
        assert not rough.converged and distance(rough, exact) > 1
        assert rough.gap >= penalty * np.sum((rough.x - exact) ** 2) / 2


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 35), st.sampled_from(KINDS), st.booleans())
def test_the_default_matches_ridge_regression_at_any_shape(count, dimension, size, kind, sparse):
    rows, targets = NOISE[:count, :dimension].clip(0), SCORES[:count, 0]
    given_rows = scipy.sparse.csr_array(rows) if sparse else rows
    solution = solve_reduced(given_rows, targets, Reduction(size, kind), penalty=1e-6, tolerance=1e-12)
    exact = np.linalg.solve(rows.T @ rows + 1e-6 * count * np.eye(dimension), targets @ rows)
    np.testing.assert_allclose(solution.x, exact, atol=1e-2)


def test_sparse_rows_too_wide_for_a_basis_are_solved_by_sdca():
    rows = scipy.sparse.eye_array(COUNT, 1_000_000)
    solution = solve_reduced(rows, LABELS, penalty=1 / COUNT)
    assert "SDCA" in solution.reason
    np.testing.assert_allclose(solution.x[:COUNT], LABELS / 2)


def test_iterated_recovery_converges_on_a_large_sparse_projection():
    rows = scipy.sparse.random_array((COUNT, 50_000), density=1e-3, rng=0)
    problem = {"loss": "logistic", "penalty": 0.01, "tolerance": 1e-10}
    solution = solve_reduced(rows, LABELS, Reduction(4096, "sparse", "iterated"), **problem)
    assert solution.converged and distance(solution, sdca(rows, LABELS, **problem).x) < 1e-4


@pytest.mark.parametrize(
    "fields", [{"size": 0}, {"projection": "dct"}, {"recovery": "best"}, {"threshold": 1}]
)
def test_a_bad_reduction_names_its_field(fields):
    with pytest.raises(ValueError, match=next(iter(fields))):
        Reduction(**fields)
