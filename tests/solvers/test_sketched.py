import numpy as np
import pytest
import scipy.sparse

from fdakacz.solvers import preconditioned_least_squares, sketched_least_squares

SKETCHES = ["gaussian", "sparse", "fast", "uniform", "norm", "leverage", "root_leverage"]
COUNT, DIMENSION = 4000, 12
GENERATOR = np.random.default_rng(0)
ROWS = GENERATOR.normal(size=(COUNT, DIMENSION))
TARGETS = ROWS.sum(axis=1) + GENERATOR.normal(size=COUNT)
MIXING = np.logspace(0, -7, DIMENSION)[:, None] * np.linalg.qr(GENERATOR.normal(size=(DIMENSION,) * 2))[0]


def exact(rows, targets, penalty=0):
    stacked = np.vstack([rows, np.sqrt(len(rows) * penalty) * np.eye(rows.shape[1])])
    return np.linalg.lstsq(stacked, np.append(targets, np.zeros(rows.shape[1])))[0]


def excess(rows, targets, x):
    return np.sum((rows @ x - targets) ** 2) / np.sum((rows @ exact(rows, targets) - targets) ** 2) - 1


def with_a_lone_row():
    """Only the first row says anything about the first coefficient, and it is short."""
    rows, targets = ROWS.copy(), TARGETS - ROWS[:, 0]
    rows[:, 0] = rows[0] = 0
    rows[0, 0], targets[0] = 1e-3, 1000
    return rows, targets


@pytest.mark.parametrize("sketch", SKETCHES)
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_a_sketch_adds_about_d_over_m_to_the_least_sum_of_squares(sketch, container):
    solution = sketched_least_squares(container(ROWS), TARGETS, sketch=sketch, size=240)
    assert 0 < excess(ROWS, TARGETS, solution.x) < 2.5 * DIMENSION / 240
    assert not solution.converged


def test_leverages_and_projections_find_the_row_that_plain_sampling_misses():
    rows, targets = with_a_lone_row()
    for sketch in SKETCHES:
        found = excess(rows, targets, sketched_least_squares(rows, targets, sketch=sketch, size=600).x) < 0.2
        assert found == (sketch not in ("uniform", "norm")), sketch


@pytest.mark.parametrize("sketch", SKETCHES)
@pytest.mark.parametrize("penalty", [0, 1e-6])
def test_preconditioning_solves_an_ill_conditioned_problem_in_few_steps(sketch, penalty):
    rows = ROWS @ MIXING
    solution = preconditioned_least_squares(rows, TARGETS, penalty=penalty, sketch=sketch)
    assert solution.converged and solution.steps <= 25 * COUNT
    np.testing.assert_allclose(solution.x, exact(rows, TARGETS, penalty), rtol=1e-6)


@pytest.mark.parametrize("penalty", [0, 1e-9])
def test_preconditioning_is_exact_even_if_the_sample_misses_a_direction(penalty):
    rows, targets = with_a_lone_row()
    solution = preconditioned_least_squares(
        scipy.sparse.csr_array(rows), targets, sketch="norm", penalty=penalty
    )
    np.testing.assert_allclose(solution.x, exact(rows, targets, penalty), rtol=1e-6)


@pytest.mark.parametrize("rows", [np.hstack([ROWS, ROWS[:, :2]]), ROWS[:5], 0 * ROWS])
def test_an_answer_that_is_not_unique_is_the_shortest(rows):
    targets = TARGETS[: len(rows)]
    np.testing.assert_allclose(preconditioned_least_squares(rows, targets).x, exact(rows, targets), atol=1e-9)


def test_few_rows_are_solved_exactly():
    solution = sketched_least_squares(ROWS[:100], TARGETS[:100], penalty=0.3)
    assert solution.converged
    np.testing.assert_allclose(solution.x, exact(ROWS[:100], TARGETS[:100], 0.3))


def test_a_sketch_shorter_than_it_is_wide_is_refused():
    with pytest.raises(ValueError, match="at least 12"):
        sketched_least_squares(ROWS, TARGETS, size=5)
