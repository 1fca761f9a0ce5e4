"""SDCA, SGD and Newton's method against scikit-learn, and their gaps against the textbook dual."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit, xlogy
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from fdakacz.solvers import newton, sdca, sgd
from fdakacz.solvers.losses import LOGISTIC, LOSSES, best_dual

COUNT, PENALTY = 120, 0.01
GENERATOR = np.random.default_rng(0)
ROWS = GENERATOR.normal(size=(COUNT, 15)) * (GENERATOR.random((COUNT, 15)) < 0.3) / 2
ROWS[5] = 0
LABELS = np.sign(ROWS.sum(axis=1) + 0.5 * GENERATOR.normal(size=COUNT))
WEIGHTS = GENERATOR.integers(0, 4, COUNT)

every_loss = pytest.mark.parametrize("loss", LOSSES)
every_solver = pytest.mark.parametrize("solver", [sdca, sgd, newton])


def primal(x, loss):
    shortfall = 1 - LABELS * (ROWS @ x)
    values = {
        "squared": shortfall**2 / 2,
        "hinge": shortfall.clip(0),
        "squared_hinge": shortfall.clip(0) ** 2 / 2,
        "logistic": np.logaddexp(0, shortfall - 1),
    }
    return np.average(values[loss], weights=WEIGHTS) + PENALTY * (x @ x) / 2


def dual_value(dual, loss):
    p = -LABELS * dual
    assert loss == "squared" or (p.min() >= 0 and (loss == "squared_hinge" or p.max() <= 1))
    conjugates = xlogy(p, p) + xlogy(1 - p, 1 - p) if loss == "logistic" else (loss != "hinge") * p**2 / 2 - p
    pull = np.average(dual[:, None] * ROWS, axis=0, weights=WEIGHTS)
    return -np.average(conjugates, weights=WEIGHTS) - pull @ pull / (2 * PENALTY)


def peer(loss):
    cost = 1 / (PENALTY * WEIGHTS.sum())
    model = {
        "squared": Ridge(1 / cost),
        "hinge": LinearSVC(C=cost, loss="hinge", random_state=0),
        "squared_hinge": LinearSVC(C=cost / 2),
        "logistic": LogisticRegression(C=cost),
    }[loss].set_params(fit_intercept=False, tol=1e-10, max_iter=100_000)
    return model.fit(ROWS.repeat(WEIGHTS, axis=0), LABELS.repeat(WEIGHTS)).coef_.ravel()


@every_loss
@pytest.mark.parametrize(
    ("solver", "tolerance"), [(sdca, 1e-10), (newton, 1e-10), (partial(sgd, max_passes=4096), 1e-4)]
)
@pytest.mark.parametrize("container", [np.asfortranarray, scipy.sparse.coo_matrix])
def test_solvers_reach_the_optimum_of_scikit_learn(solver, tolerance, loss, container):
    solution = solver(
        container(ROWS), LABELS, loss=loss, penalty=PENALTY, weights=WEIGHTS, tolerance=tolerance
    )
    assert solution.converged
    assert primal(solution.x, loss) == pytest.approx(primal(peer(loss), loss), rel=2 * tolerance)


@every_loss
@every_solver
def test_the_gap_is_the_primal_less_the_dual(solver, loss):
    solution = solver(ROWS, LABELS, loss=loss, penalty=PENALTY, weights=WEIGHTS, tolerance=0.05)
    assert solution.history["objective"][-1] == pytest.approx(primal(solution.x, loss))
    assert solution.gap == pytest.approx(primal(solution.x, loss) - dual_value(solution.dual, loss))


def test_sgd_averages_the_last_half_of_the_plain_recursion():
    generator, x, iterates = np.random.default_rng(0), np.zeros(15), []
    order = np.concatenate([generator.permutation(COUNT) for _ in range(4)])
    start = 1 + np.max(np.sum(ROWS**2, axis=1)) / PENALTY
    clocks = start + 1 + np.arange(len(order))
    for i, clock in zip(order, clocks, strict=True):
        x = x - (PENALTY * x + (ROWS[i] @ x - LABELS[i]) * ROWS[i]) / (PENALTY * clock)
        iterates.append(x)
    expected = np.average(iterates[2 * COUNT :], axis=0, weights=clocks[2 * COUNT :])
    np.testing.assert_allclose(sgd(ROWS, LABELS, penalty=PENALTY, max_passes=4, tolerance=0).x, expected)


@given(st.floats(-200, 200), st.floats(0, 1), st.floats(-6, 9))
def test_the_logistic_step_finds_its_root_at_any_scale(margin, old, exponent):
    stiffness = 10**exponent
    logit = brentq(lambda t: t + margin + stiffness * (expit(t) - old), -1e10, 1e10, maxiter=500)
    assert -best_dual(LOGISTIC, margin, 1.0, 0.0, -old, stiffness) == pytest.approx(
        expit(logit), rel=1e-5, abs=1e-12
    )


@every_loss
@pytest.mark.parametrize("solver", [sdca, newton])
def test_warm_starts_shorten_a_path_of_penalties(solver, loss):
    solve = partial(solver, ROWS, LABELS, loss=loss)
    path = [solve(penalty=PENALTY)]
    penalties = PENALTY * 0.9 ** np.arange(1, 8)
    for penalty in penalties:
        path.append(solve(penalty=penalty, start=path[-1]))
    cold = [solve(penalty=penalty) for penalty in penalties]
    np.testing.assert_allclose(path[-1].x, cold[-1].x, atol=0.02)
    assert sum(warm.steps for warm in path[1:]) <= sum(each.steps for each in cold)


@every_loss
def test_newton_converges_where_sdca_says_that_it_has_not(loss):
    rows = ROWS * np.logspace(0, -6, 15)
    assert newton(rows, LABELS, loss=loss, penalty=1e-12).converged
    short = sdca(rows, LABELS, loss=loss, penalty=1e-12, max_passes=20)
    assert not short.converged and "above tolerance" in short.reason and short.steps == 20 * COUNT


@pytest.mark.parametrize("solver", [sdca, sgd])
def test_a_matrix_too_large_to_fill_in_is_solved(solver):
    count = 100_000
    rows = scipy.sparse.eye_array(count, 1_000_000)
    np.testing.assert_allclose(solver(rows, np.ones(count), penalty=1 / count).x[:count], 0.5, atol=0.1)


@every_solver
def test_repeated_sparse_entries_add_up_and_the_caller_keeps_them(solver):
    rows = scipy.sparse.csr_array(([1.0, 1.0], [0, 0], [0, 2]), shape=(1, 1))
    assert solver(rows, [5], penalty=1).x == pytest.approx([2], rel=0.05)
    assert rows.nnz == 2


@every_solver
def test_zero_targets_give_zero(solver):
    solution = solver(ROWS, np.zeros(COUNT), penalty=1)
    assert solution.converged and not solution.x.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loss": "huber"}, "choose one of"),
        ({"loss": "hinge", "targets": LABELS.clip(0)}, "-1 and 1"),
        ({"targets": LABELS[1:]}, "length 120"),
        ({"penalty": 0}, "above 0"),
        ({"weights": -WEIGHTS}, "none below 0"),
        ({"weights": 0 * WEIGHTS}, "all the weights are zero"),
        ({"rows": ROWS + np.inf}, "infinity"),
    ],
)
def test_bad_arguments_are_explained(change, message):
    with pytest.raises(ValueError, match=message):
        sdca(**{"rows": ROWS, "targets": LABELS, "penalty": 1} | change)
