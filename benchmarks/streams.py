"""One pass over a stream: its risk against the exact fit and SGD, its speed, and the online kernel method."""

import time
from collections.abc import Iterator
from copy import copy

import numpy as np
from scipy.signal import savgol_filter
from scipy.stats import gmean
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import GridSearchCV

from benchmarks.harness import Ratio, report, seconds
from fdakacz import KaczmarzRegressor, OnlineKernelRegressor, PenalizedRegressor, load_dataset
from fdakacz.theory.designs import hall_horowitz

SEEDS = 3
SPLITS = 10


def risk(design, model):
    return design.excess_risk(model.slope_.values) + model.intercept_**2


def best_sgd_risk(design, X, y):
    """One averaged pass in the L² geometry, with the step that turns out best, constant or decaying."""
    roots, risks = np.sqrt(design.weights), []
    rows = X * roots
    for rate, steps in {"constant": 2.0 ** np.arange(-8, 0), "invscaling": 2.0 ** np.arange(-4, 2)}.items():
        for step in steps:
            model = SGDRegressor(penalty=None, learning_rate=rate, eta0=step, average=True, shuffle=False)
            with np.errstate(over="ignore"):
                try:
                    model.partial_fit(rows, y)
                except ValueError:  # it diverged
                    continue
                risks.append(design.excess_risk(model.coef_ / roots) + model.intercept_[0] ** 2)
    return min(risks)


def risks(design, count, seed):
    """Return our risk and the peer's, by case."""
    X, y = design.sample(count, seed)
    ours = risk(design, KaczmarzRegressor().partial_fit(X, y))
    exact = risk(design, PenalizedRegressor(loss="squared").fit(X, y))
    order, faint = np.argsort(y), np.where(np.arange(count) < count // 10, 0.1, 1)[:, None] * X
    faint_y = y + (faint - X) @ (design.weights * design.slope)
    return {
        ("one pass, against the exact fit", 1.2): (ours, exact),
        ("one pass, against the best averaged SGD", 0.7): (ours, best_sgd_risk(design, X, y)),
        ("first tenth at a tenth of the scale, against the exact fit", 2): (
            risk(design, KaczmarzRegressor().partial_fit(faint, faint_y)),
            risk(design, PenalizedRegressor(loss="squared").fit(faint, faint_y)),
        ),
        ("stream sorted by response, against the exact fit", None): (
            risk(design, KaczmarzRegressor().partial_fit(X[order], y[order])),
            exact,
        ),
        ("fit on sorted rows, against shuffled ones", 1.1): (
            risk(design, KaczmarzRegressor().fit(X[order], y[order])),
            risk(design, KaczmarzRegressor().fit(X, y)),
        ),
    }


def accuracy():
    for count in (20_000, 200_000):
        runs = [risks(hall_horowitz(nu), count, seed) for nu in (1.1, 2, 4) for seed in range(SEEDS)]
        for name, target in runs[0]:
            ours, peer = gmean([run[name, target] for run in runs])
            yield Ratio(f"excess risk, {count:,} curves, {name}", ours, peer, target, "")


def feed(model, X, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])


def speed():
    X, y = hall_horowitz(points=500).sample(66_000)
    # After these rows the next refit of the pilot is 65,072 rows away, so no timed call includes one.
    ours = KaczmarzRegressor().partial_fit(X, y)
    for average in (True, False):
        peer = SGDRegressor(eta0=1e-4, average=average).partial_fit(X, y)
        for size, count, target in ((1, 2048, 0.5), (1000, 60_000, 1)):
            rows = X[:count], y[:count], size
            times = [
                1e6 * seconds(lambda model=model, rows=rows: feed(copy(model), *rows)) * size / count
                for model in (ours, peer)
            ]
            name = f"partial_fit of {size:,} × 500 between refits, against SGDRegressor(average={average})"
            yield Ratio(name, *times, target, "µs")
    totals = []
    for model in (KaczmarzRegressor(), SGDRegressor(eta0=1e-4, average=True)):
        start = time.perf_counter()
        for _ in range(15):
            feed(model, X, y, 1000)
        totals.append(time.perf_counter() - start)
    yield Ratio("990,000 × 500 in chunks of 1,000, refits included, against averaged SGDRegressor", *totals)


def kernel_ridge(curves, y, train, test):
    """Tuned by cross-validation over the Savitzky–Golay window, the kernel's length and the ridge."""
    searches = []
    for window in (5, 11, 17):
        rows = savgol_filter(curves, window, 3, deriv=2)
        scale = 2 * rows[train].var(axis=0).sum()
        grid = {"gamma": 2.0 ** np.arange(-6, 1) / scale, "alpha": 10.0 ** np.arange(-6, -1)}
        search = GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error")
        search.fit(rows[train], y[train] - y[train].mean())
        searches.append((search.best_score_, search.predict(rows[test]) + y[train].mean()))
    return max(searches, key=lambda pair: pair[0])[1]


def tecator():
    meat, squares = load_dataset("tecator"), []
    curves, y = meat.absorbance.values, meat.fat.values
    for seed in range(SPLITS):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [172])
        ours = OnlineKernelRegressor(distance="second derivative").fit(curves[train], y[train])
        predictions = np.array([ours.predict(curves[test]), kernel_ridge(curves, y, train, test)])
        squares.append(np.mean((predictions - y[test]) ** 2, axis=1))
    errors = np.sqrt(np.mean(squares, axis=0))
    yield Ratio("RMSE on Tecator fat, OnlineKernelRegressor against tuned KernelRidge", *errors, 1.2, "%")


def measure() -> Iterator[Ratio]:
    yield from accuracy()
    yield from speed()
    yield from tecator()


if __name__ == "__main__":
    report(measure())
