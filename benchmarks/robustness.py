"""The six tasks, changed in the ways that break simple fits, against the better of RidgeCV and PLS."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import fdakacz as fk
from benchmarks.harness import Ratio, report
from benchmarks.tasks import Task, geometric_mean, ridge, six_tasks


def unchanged(*arguments):
    return arguments[:-1] if len(arguments) > 2 else arguments[0]


@dataclass(frozen=True)
class Change:
    """What is done to a whole task, to each training set, and to the curves to predict."""

    task: Callable = unchanged
    training: Callable = unchanged
    new: Callable = unchanged
    grouped: bool = False


def bootstrap(X, y, random):
    rows = random.integers(len(y), size=len(y))
    return X[rows], y[rows]


def rescan(X, random):
    return X + random.normal(0, 0.05 * np.diff(X).std(axis=0).mean(), X.shape)


def three_scans(X, y, random):
    return rescan(np.repeat(X, 3, axis=0), random), np.repeat(y, 3)


def equal_area(task, random):
    positive = task.X - min(task.X.min(), 0)
    return Task(positive / np.trapezoid(positive, task.grid)[:, None], task.y, task.grid)


def padded(task, random):
    X = np.pad(task.X, [(0, 0), (len(task.grid) // 4,) * 2])
    return Task(X, task.y, np.arange(X.shape[1]))


def rough(task, random):
    X = task.X + random.normal(0, task.X.std(axis=0).mean(), task.X.shape)
    signal = X @ random.normal(size=X.shape[1])
    return Task(X, signal + random.normal(0, 0.3 * signal.std(), len(X)), task.grid)


def few(count):
    def choose(X, y, random):
        rows = random.permutation(len(y))[:count]
        return X[rows], y[rows]

    return Change(training=choose)


def wild(X, y, random):
    return X, y + 10 * y.std() * (np.arange(len(y)) == random.integers(len(y)))


CHANGES = {
    "bootstrap duplicates": Change(training=bootstrap),
    "three scans, with groups": Change(training=three_scans, new=rescan, grouped=True),
    "three scans, without groups": Change(training=three_scans, new=rescan),
    "equal area, new curves rounded": Change(equal_area, new=lambda X, _: X.astype(np.float32)),
    "SNV, new curves rounded": Change(
        lambda t, _: Task(fk.SNV().fit_transform(t.X), t.y, t.grid), new=lambda X, _: X.round(5)
    ),
    "padded with zeros": Change(padded),
    "units of 1e-12": Change(lambda t, _: Task(1e-12 * t.X, t.y, t.grid)),
    "constant curves": Change(lambda t, _: Task(np.ones_like(t.X), t.y, t.grid)),
    "logarithmic axis": Change(lambda t, _: Task(t.X, t.y, np.geomspace(1, 100, len(t.grid)))),
    "rough curves and slope": Change(rough),
    **{f"{count} curves": few(count) for count in (5, 10, 15)},
    "one wild response": Change(training=wild),
    "no noise": Change(
        lambda t, _: Task(t.X, np.trapezoid(t.X * np.sin(np.linspace(0, 9, len(t.grid))), t.grid), t.grid)
    ),
}


def errors(task, change, repeats=4):
    """Return each estimator's RMSE on the changed task."""
    random, squares = np.random.default_rng(0), {}
    task = change.task(task, random)
    for train, test in task.folds(repeats):
        (X, y), new = change.training(task.X[train], task.y[train], random), change.new(task.X[test], random)
        groups = {"groups": np.arange(len(y)) // 3} if change.grouped else {}
        # RidgeCV's leave-one-out cannot keep scans together, so with groups it gets their means.
        units = (X.reshape(-1, 3, X.shape[1]).mean(axis=1), y[::3]) if change.grouped else (X, y)
        models = {
            "penalized": fk.PenalizedRegressor(grid=task.grid).fit(X, y, **groups),
            "Kaczmarz": fk.KaczmarzRegressor(grid=task.grid).fit(X, y, **groups),
            "PLS": fk.PLSRegressor().fit(X, y, **groups),
            "RidgeCV": ridge(X, gcv_mode="svd").fit(*units),
        }
        for name, model in models.items():
            squares.setdefault(name, []).append((model.predict(new) - task.y[test]) ** 2)
    return {name: np.sqrt(np.concatenate(parts).mean()) / task.y.std() for name, parts in squares.items()}


def measure():
    tasks = six_tasks().values()
    for name, change in CHANGES.items():
        results = [errors(task, change) for task in tasks]
        means = {label: geometric_mean(result[label] for result in results) for label in results[0]}
        peer = min(("RidgeCV", "PLS"), key=means.get)
        for label in ("penalized", "Kaczmarz"):
            yield Ratio(f"{label}: {name}, over {peer}", means[label], means[peer], 1 + 1e-6, "")


if __name__ == "__main__":
    report(measure())
