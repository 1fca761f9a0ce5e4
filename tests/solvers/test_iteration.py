import tracemalloc

import array_api_strict as strict
import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fdakacz.solvers import Block, Decaying, FiniteHorizon, MiniBatch, Row, kaczmarz

ORDERS = ["cyclic", "shuffled", "uniform", "norm"]
AVERAGES = ["none", "uniform", "tail", "polynomial"]
UPDATES = [Row(), Block(3), MiniBatch(3)]


def system(n=30, d=6, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(n, d)) * rng.uniform(0.5, 2, size=(n, 1)) * (rng.random((n, d)) < 0.7)
    A[:, 0] += ~A.any(axis=1)
    x = rng.normal(size=d)
    return A, A @ x + noise * rng.normal(size=n), x


def plain_loop(A, y, steps, step, average, update, sparsity):
    """The cyclic iteration, straight from its definition."""
    groups = np.split(np.arange(steps) % len(A), range(update.size, steps, update.size))
    ridge = update.damping * np.mean(np.sum(A**2, axis=1))
    x, dual, path = np.zeros(A.shape[1]), np.zeros(A.shape[1]), []
    for k, group in enumerate(groups, 1):
        if isinstance(step, Decaying):
            eta = step.first / k**step.power
        elif isinstance(step, FiniteHorizon):
            eta = len(groups) ** -0.6
        else:
            eta = step
        B, residual = A[group], y[group] - A[group] @ x
        if isinstance(update, Block):
            dual += eta * B.T @ np.linalg.inv(B @ B.T + ridge * np.eye(len(B))) @ residual
        else:
            dual += eta * sum(r * a / (a @ a + ridge) for a, r in zip(B, residual, strict=True)) / update.size
        x = np.sign(dual) * np.maximum(np.abs(dual) - sparsity, 0)
        path.append(x)
    k = np.arange(1, len(path) + 1)
    weights = {
        "none": k == k[-1],
        "uniform": k > 0,
        "tail": k > k[-1] // 2,
        "polynomial": k * (k + 1) * (k + 2),
    }
    return np.average(path, axis=0, weights=weights[average])


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.coo_matrix])
@pytest.mark.parametrize(
    "update", [Row(), Row(1.0), Block(4, 0.3), MiniBatch(4), MiniBatch(1, 0.5)], ids=repr
)
@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("sparsity", [0.0, 0.2])
def test_every_combination_equals_a_plain_loop(container, update, average, sparsity):
    A, y, _ = system(noise=0.3)
    for step in [1.3, Decaying(0.9, 0.4), FiniteHorizon(0.5, 0.5)]:
        settings = {"step": step, "average": average, "update": update, "sparsity": sparsity}
        solution = kaczmarz(container(A), y, order="cyclic", passes=2.5, tolerance=None, **settings)
        assert solution.steps == 75
        assert_allclose(solution.x, plain_loop(A, y, 75, **settings), atol=1e-7)


@pytest.mark.parametrize("average", AVERAGES)
def test_averages_carry_over_a_long_run(average):
    A, y, _ = system(noise=0.3)
    solution = kaczmarz(A, y, order="cyclic", step=0.5, average=average, passes=300.5, tolerance=None)
    assert_allclose(solution.x, plain_loop(A, y, 9015, 0.5, average, Row(), 0), atol=1e-11)


@given(st.integers(1, 12), st.integers(1, 12), st.floats(0.05, 1.95), st.integers(0, 99))
def test_one_ordered_pass_is_a_triangular_solve(n, d, step, seed):
    A, y, start = system(n, d, noise=1, seed=seed)
    gram = A @ A.T
    lower = np.tril(gram, -1) + np.diag(np.diag(gram)) / step
    expected = start + scipy.linalg.solve_triangular(lower, y - A @ start, lower=True) @ A
    solution = kaczmarz(A, y, order="cyclic", step=step, passes=1, start=start)
    assert_allclose(solution.x, expected, atol=1e-9)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("update", UPDATES, ids=repr)
@pytest.mark.parametrize("shape", [(30, 6), (6, 30)])
def test_a_consistent_system_gives_the_solution_of_least_norm(order, update, shape):
    A, y, _ = system(*shape)
    solution = kaczmarz(A, y, order=order, update=update)
    assert solution.converged and "within the tolerance" in solution.reason
    assert np.linalg.norm(A @ solution.x - y) <= 1e-8 * np.linalg.norm(y)
    assert_allclose(solution.x, np.linalg.pinv(A) @ y, atol=1e-6)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("step", [1.0, Decaying()], ids=repr)
def test_a_noisy_system_stops_by_itself(order, average, step):
    A, y, _ = system(200, noise=0.3)
    solution = kaczmarz(A, y, order=order, average=average, step=step)
    assert solution.converged and "stopped falling" in solution.reason
    assert np.linalg.norm(A @ solution.x - y) < 3 * np.linalg.norm(A @ np.linalg.lstsq(A, y)[0] - y)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("seed", range(5))
def test_a_weak_direction_is_not_taken_for_noise(order, seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(40, 5)) * [1, 1, 1, 1, 0.003]
    solution = kaczmarz(A, A @ np.ones(5), order=order, passes=1e6, random_state=seed)
    assert_allclose(solution.x, 1, atol=1e-4)


def test_a_spent_budget_is_not_called_convergence():
    A, y, _ = system()
    solution = kaczmarz(A, y, passes=2)
    assert (solution.converged, solution.steps, solution.reason) == (
        False,
        60,
        "the budget of 2 passes ran out",
    )


def test_divergence_is_reported():
    solution = kaczmarz(np.ones((50, 2)), np.ones(50), update=MiniBatch(10), step=19)
    assert not solution.converged and "diverged" in solution.reason


@pytest.mark.parametrize("order", ORDERS)
def test_weights_act_as_repeated_rows(order):
    A, y, _ = system(noise=1)
    weights = np.arange(30) % 4
    scale = np.sqrt(weights) / (1 if order == "norm" else np.linalg.norm(A, axis=1))
    expected = np.linalg.lstsq(A * scale[:, None], y * scale)[0]
    settings = {"order": order, "step": 0.01, "average": "tail", "passes": 20_000, "tolerance": None}
    assert_allclose(kaczmarz(A, y, weights=weights, **settings).x, expected, atol=0.02)
    assert np.abs(kaczmarz(A, y, **settings).x - expected).max() > 0.05


@pytest.mark.parametrize("update", [Block(1, 0.5), MiniBatch(1, 0.5)], ids=repr)
def test_a_group_of_one_is_a_row_update(update):
    A, y, _ = system(noise=1)
    settings = {"weights": np.arange(30), "passes": 3}
    expected = kaczmarz(A, y, update=Row(0.5), **settings).x
    assert_allclose(kaczmarz(A, y, update=update, **settings).x, expected, atol=1e-6)


@pytest.mark.parametrize("update", UPDATES, ids=repr)
def test_sparse_kaczmarz_solves_its_quadratic_program(update):
    A, y, _ = system(6, 14)
    split = np.hstack([A, -A])
    program = scipy.optimize.minimize(
        lambda z: 0.7 * z.sum() + z @ z / 2,
        np.zeros(28),
        jac=lambda z: 0.7 + z,
        bounds=[(0, None)] * 28,
        constraints=scipy.optimize.LinearConstraint(split, y, y),
        method="SLSQP",
        tol=1e-12,
    )
    solution = kaczmarz(A, y, sparsity=0.7, update=update, passes=1e4)
    assert_allclose(solution.x, program.x[:14] - program.x[14:], atol=1e-5)


def test_a_large_threshold_gives_basis_pursuit():
    A = np.random.default_rng(0).normal(size=(25, 60))
    y = A[:, [3, 20, 41]] @ [1.0, -2.0, 0.5]
    program = scipy.optimize.linprog(np.ones(120), A_eq=np.hstack([A, -A]), b_eq=y)
    solution = kaczmarz(A, y, sparsity=50, passes=1e5)
    assert_allclose(solution.x, program.x[:60] - program.x[60:], atol=1e-6)
    assert_array_equal(np.flatnonzero(np.abs(solution.x) > 1e-6), [3, 20, 41])


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("update", [Row(1.0), Block(3)], ids=repr)
def test_zero_rows_change_nothing(order, update):
    A, y, _ = system()
    padded = kaczmarz(
        np.insert(A, [0, 7, 30], 0, axis=0), np.insert(y, [0, 7, 30], 5), order=order, update=update
    )
    plain = kaczmarz(A, y, order=order, update=update)
    assert padded.steps == plain.steps
    assert_allclose(padded.x, plain.x, atol=1e-12)


def test_a_row_whose_square_underflows_is_skipped():
    assert_allclose(kaczmarz([[1e-160, 0], [0, 1]], [1, 2]).x, [0, 2])


def test_nothing_to_do_returns_the_start():
    assert_array_equal(kaczmarz(np.zeros((3, 2)), np.ones(3), start=[1, 2]).x, [1, 2])
    assert_array_equal(kaczmarz(np.eye(2), np.ones(2), start=[1, 2], passes=0, average="tail").x, [1, 2])


def test_a_zero_right_hand_side_projects_the_start_on_the_null_space():
    solution = kaczmarz([[1, 1, 0], [0, 1, 1]], [0, 0], start=[3, 0, 0])
    assert "within the tolerance" in solution.reason
    assert_allclose(solution.x, [1, -1, 1], atol=1e-7)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("update", [Row(), MiniBatch(3)], ids=repr)
def test_the_history_holds_what_shorter_runs_return(order, average, update):
    A, y, _ = system(noise=1)
    settings = {"order": order, "average": average, "update": update, "tolerance": None}
    history = kaczmarz(A, y, passes=4, record=[0, 3, 45, 120], **settings).history
    assert_array_equal(history["steps"], [0, 3, 45, 120])
    assert_allclose(
        history["x"], [kaczmarz(A, y, passes=p, **settings).x for p in (0, 0.1, 1.5, 4)], atol=1e-12
    )
    assert_allclose(history["residual"], np.linalg.norm(history["x"] @ A.T - y, axis=1) / np.linalg.norm(y))


def test_a_count_spreads_the_records_geometrically():
    A, y, _ = system(10)
    assert_array_equal(kaczmarz(A, y, passes=10, tolerance=None, record=3).history["steps"], [1, 10, 100])


@pytest.mark.parametrize("update", [Block(4), MiniBatch(4)], ids=repr)
@pytest.mark.parametrize("dtype", [strict.float32, strict.float64], ids=["float32", "float64"])
def test_groups_of_rows_stay_in_their_array_library(update, dtype):
    A, y, _ = system(noise=0.3)
    settings = {"update": update, "average": "tail", "sparsity": 0.1, "passes": 3, "record": 3, "step": 0.5}
    settings["order"] = "uniform"
    solution = kaczmarz(*(strict.asarray(a, dtype=dtype) for a in (A, y)), **settings)
    assert solution.x.dtype == solution.history["x"].dtype == dtype
    on_host = np.asarray(solution.x)
    assert_allclose(on_host, kaczmarz(A, y, **settings).x, atol=1e-2 if dtype == strict.float32 else 1e-7)


def test_row_updates_on_a_device_point_to_mini_batches():
    with pytest.raises(TypeError, match="MiniBatch"):
        kaczmarz(strict.eye(2), strict.ones(2))


def test_float32_rows_are_not_copied():
    A = np.random.default_rng(0).normal(size=(4000, 300)).astype(np.float32)
    y = A @ np.ones(300)
    kaczmarz(A, y, passes=1)  # compiles
    tracemalloc.start()
    solution = kaczmarz(A, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < A.nbytes / 3
    assert_allclose(solution.x, 1, atol=1e-5)


def test_repeated_sparse_entries_are_summed_without_changing_the_matrix():
    A = scipy.sparse.csr_array(([1.0, 2.0, 4.0], [0, 0, 1], [0, 2, 3]))
    assert_allclose(kaczmarz(A, [3, 8], passes=1).x, [1, 2])
    assert_array_equal(A.data, [1, 2, 4])


@pytest.mark.parametrize("update", UPDATES, ids=repr)
def test_arguments_are_left_alone_and_the_seed_decides(update):
    A, y, start = system(noise=1)
    A[0] = 0
    arguments = {"A": A, "y": y, "start": start, "weights": np.ones(30), "order": np.ones(30)}
    copies = {name: array.copy() for name, array in arguments.items()}
    first, again, other = (kaczmarz(**arguments, update=update, random_state=seed).x for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    for name, array in arguments.items():
        assert_array_equal(array, copies[name])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.ones(3)}, "one equation per row"),
        ({"A": np.ones((0, 2))}, "one equation per row"),
        ({"A": [[1, 0], [np.nan, 1], [0, 1]]}, "row 1 of A"),
        ({"A": np.ones((3, 2)) * 1j}, "must be real"),
        ({"y": np.ones(4)}, "A has 3 rows"),
        ({"y": [1, np.inf, 1]}, "finite real"),
        ({"start": np.ones(3)}, "A has 2 columns"),
        ({"order": "random"}, "'shuffled'"),
        ({"order": [1, -1, 1]}, "non-negative"),
        ({"weights": [0, 0, 0]}, "not all zero"),
        ({"weights": [1, 1]}, "one per row"),
        ({"average": "mean"}, "'tail'"),
        ({"step": 2}, r"\(0, 2\)"),
        ({"step": Decaying(2.5)}, r"\(0, 2\)"),
        ({"step": "decaying"}, "Decaying"),
        ({"update": "block"}, "Block"),
        ({"passes": -1}, "passes is -1"),
        ({"sparsity": np.nan}, "sparsity is nan"),
        ({"record": [5000]}, "from 0 to 3000"),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kaczmarz(**{"A": np.ones((3, 2)), "y": np.ones(3)} | change)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [(Row, [-1]), (Block, [0]), (MiniBatch, [2.5]), (Decaying, [1, 1.5]), (FiniteHorizon, [0.5, 1])],
)
def test_rules_refuse_parameters_outside_their_range(kind, arguments):
    with pytest.raises(ValueError, match=f"is {arguments[-1]} but"):
        kind(*arguments)
