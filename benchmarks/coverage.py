"""How often intervals and bands hold the truth, and how often the test rejects a slope of zero."""

from dataclasses import replace

import numpy as np
import pandas as pd

import fdakacz as fk
from benchmarks.tasks import six_tasks
from fdakacz import theory

FITS = 500
DESIGNS = {
    "Hall–Horowitz ν = 2, n = 50": (theory.hall_horowitz(2), 50),
    "two bumps, n = 200": (theory.bump(), 200),
    "misaligned, noisy curves, n = 100": (theory.misaligned(curve_noise=0.1), 100),
}


def one_fit(estimator, design, n, seed):
    (X, y), (new, observed) = design.sample(n, seed), design.sample(200, FITS + seed)
    model = estimator.fit(X, y)
    slope, (low, high) = model.slope_, model.predict_interval(new).T
    pointwise, simultaneous = slope.band(), slope.band(simultaneous=True)
    noise = replace(design, slope=0 * design.slope).sample(n, seed)[1]
    return {
        "interval covers": np.mean((low < observed) & (observed < high)),
        "pointwise band covers": np.mean(
            np.abs(slope.values - design.slope) < pointwise.upper.values - slope.values
        ),
        "simultaneous band covers": np.all(
            np.abs(slope.values - design.slope) < simultaneous.upper.values - slope.values
        ),
        "half-width": np.mean(pointwise.upper.values - slope.values),
        "squared error": design.estimation_error(slope),
        "test rejects β = 0": estimator.fit(X, noise).summary().p_values["X"] <= 0.05,
    }


def real_coverage(estimator, task):
    estimator.set_params(grid=task.grid)
    inside = []
    for train, test in task.folds():
        low, high = estimator.fit(task.X[train], task.y[train]).predict_interval(task.X[test]).T
        inside.extend((low < task.y[test]) & (task.y[test] < high))
    return np.mean(inside)


if __name__ == "__main__":
    for kind in (fk.PenalizedRegressor, fk.KaczmarzRegressor):
        means = {
            name: pd.DataFrame([one_fit(kind(), *case, seed) for seed in range(FITS)]).mean()
            for name, case in DESIGNS.items()
        }
        table = pd.DataFrame(means).T
        table["half-width over RMSE"] = table.pop("half-width") / np.sqrt(table.pop("squared error"))
        print(kind.__name__, table.round(3).to_string(), sep="\n")
        print({name: round(float(real_coverage(kind(), task)), 3) for name, task in six_tasks().items()})
