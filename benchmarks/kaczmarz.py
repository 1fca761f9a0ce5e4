"""The cost of a Kaczmarz step, and of a whole solve, against other packages."""

from collections.abc import Iterator

import kaczmarz as kaczmarz_algorithms
import numpy as np
import scipy.sparse
from scipy.sparse.linalg import lsqr
from sklearn import config_context
from sklearn.linear_model import SGDRegressor

from benchmarks.harness import Ratio, report, seconds
from fdakacz.solvers import kaczmarz

PASSES = 50  # enough that neither side's set-up counts


def passive_aggressive(A, y, passes):
    """With no margin and no cap, the passive-aggressive step is Kaczmarz's projection."""
    model = SGDRegressor(
        loss="epsilon_insensitive",
        epsilon=0,
        penalty=None,
        learning_rate="pa1",  # scikit-learn 1.8 or later
        eta0=1e9,
        fit_intercept=False,
        max_iter=passes,
        tol=None,
        random_state=0,
    )
    with config_context(assume_finite=True):
        return model.fit(A, y).coef_


def step_time(solve, steps):
    return 1e9 * seconds(solve) / steps


def against_scikit_learn(name, A, y, passes, target=None):
    steps = passes * A.shape[0]
    ours = step_time(lambda: kaczmarz(A, y, passes=passes, tolerance=None), steps)
    peer = step_time(lambda: passive_aggressive(A, y, passes), steps)
    return Ratio(f"step, {name}, against SGDRegressor (passive-aggressive)", ours, peer, target, "ns")


def against_kaczmarz_algorithms(A, y, order, solver):
    ours = step_time(lambda: kaczmarz(A, y, order=order, passes=PASSES, tolerance=None), PASSES * len(A))
    peer = step_time(lambda: solver.solve(A, y, tol=None, maxiter=10 * len(A)), 10 * len(A))
    return Ratio(f"{order} step, 2,000 × 100, against kaczmarz-algorithms", ours, peer, 1 / 100, "ns")


def against_lsqr(name, A, y):
    ours, peer = seconds(lambda: kaczmarz(A, y)), seconds(lambda: lsqr(A, y, atol=0, btol=1e-8))
    return Ratio(f"consistent solve to 1e-8, {name}, against LSQR", ours, peer)


def measure() -> Iterator[Ratio]:
    rng = np.random.default_rng(0)
    A, y = rng.normal(size=(2000, 100)), rng.normal(size=2000)  # noise, so that no step is passive
    yield against_scikit_learn("2,000 × 100", A, y, PASSES, target=1 / 3)

    yield against_kaczmarz_algorithms(A, y, "cyclic", kaczmarz_algorithms.Cyclic)  # its fastest order
    yield against_kaczmarz_algorithms(A, y, "uniform", kaczmarz_algorithms.UniformRandom)

    yield against_scikit_learn("200 × 30", A[:200, :30].copy(), y[:200], 250)
    A, y = rng.normal(size=(100_000, 40)), rng.normal(size=100_000)
    yield against_scikit_learn("one pass over 100,000 × 40", A, y, 1)
    sparse = scipy.sparse.random_array((20_000, 5000), density=0.004, format="csr", rng=rng)
    yield against_scikit_learn("sparse 20,000 × 5,000", sparse, y[:20_000], 10)

    for name, rows in {"100,000 × 40": A, "2,000 × 500": rng.normal(size=(2000, 500))}.items():
        yield against_lsqr(name, rows, rows @ rng.normal(size=rows.shape[1]))


if __name__ == "__main__":
    report(measure())
