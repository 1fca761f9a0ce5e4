"""SDCA against liblinear on a large sparse problem: the time to reach the same objective value."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.harness import Ratio, report, seconds
from fdakacz.solvers import sdca

ROWS, COLUMNS, ENTRIES = 200_000, 500_000, 30
EXCESS = 1e-4  # Each solver must come within this share of the optimal objective.
TOLERANCES = 10 ** np.arange(1, -7, -0.5)
LOSSES = {
    "hinge": lambda margins: np.maximum(1 - margins, 0),
    "squared_hinge": lambda margins: np.maximum(1 - margins, 0) ** 2 / 2,
    "logistic": lambda margins: np.logaddexp(0, -margins),
}


def documents(count, columns, seed=0, skew=3):
    """Return rows of about unit length, and noisy labels. A skew above 1 makes some columns common."""
    generator = np.random.default_rng(seed)
    words = (columns * generator.random((count, ENTRIES)) ** skew).astype(np.int32)
    entries = generator.normal(scale=ENTRIES**-0.5, size=words.size)
    starts = np.arange(count + 1, dtype=np.int32) * ENTRIES
    rows = scipy.sparse.csr_array((entries, words.ravel(), starts), shape=(count, columns))
    rows.sum_duplicates()
    # The true coefficients are a function of the column, so that blocks drawn apart share them.
    signal = scipy.sparse.csr_array((rows.data * np.sin(rows.indices), rows.indices, rows.indptr)).sum(axis=1)
    return rows, np.where(signal + 0.1 * generator.standard_normal(count) > 0, 1.0, -1.0)


def liblinear(rows, labels, loss, penalty, dual, tolerance):
    cost = 1 / (penalty * len(labels)) / (2 if loss == "squared_hinge" else 1)
    model = LogisticRegression(solver="liblinear") if loss == "logistic" else LinearSVC(loss=loss)
    model.set_params(C=cost, dual=dual, tol=tolerance, fit_intercept=False, max_iter=10_000, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(rows, labels).coef_[0]


def race(rows, labels, loss, penalty):
    """Time each solver at the loosest tolerance that reaches the objective; take liblinear's best form."""

    def ours(tolerance):
        return sdca(rows, labels, loss=loss, penalty=penalty, tolerance=tolerance).x

    def objective(x):
        return LOSSES[loss](labels * (rows @ x)).mean() + penalty * (x @ x) / 2

    def time(solve):
        tolerance = next(tolerance for tolerance in TOLERANCES if objective(solve(tolerance)) <= goal)
        return seconds(partial(solve, tolerance))

    goal = (1 + EXCESS) * objective(ours(EXCESS / 100))
    forms = [True] if loss == "hinge" else [True, False]
    peer = min(time(partial(liblinear, rows, labels, loss, penalty, dual)) for dual in forms)
    return Ratio(f"SDCA / liblinear, {loss}, λn = {penalty * len(labels):g}", time(ours), peer, target=1)


def measure():
    rows, labels = documents(ROWS, COLUMNS)
    for loss in LOSSES:
        for penalty in (1 / ROWS, 0.1 / ROWS):
            yield race(rows, labels, loss, penalty)


if __name__ == "__main__":
    report(measure())
