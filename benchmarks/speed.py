"""Small fits, predictions, each container, and the command line, beside their fastest peers."""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import fdakacz as fk
from benchmarks.harness import Ratio, report, seconds
from benchmarks.tasks import geometric_mean, ridge, six_tasks

REGRESSORS = {"penalized": fk.PenalizedRegressor, "Kaczmarz": fk.KaczmarzRegressor}


def tuned_pls(X, y, most=25):
    """PLS with its size chosen by ten folds, at the cost of one fit of the largest size per fold."""
    squares = 0
    for train, test in KFold(10, shuffle=True, random_state=0).split(X):
        pls = PLSRegression(most, scale=False).fit(X[train], y[train])
        path = np.cumsum((X[test] - X[train].mean(axis=0)) @ pls.x_rotations_ * pls.y_loadings_, axis=1)
        squares += np.sum((path + y[train].mean() - y[test, None]) ** 2, axis=0)
    return PLSRegression(int(np.argmin(squares)) + 1, scale=False).fit(X, y)


def small_fits():
    tasks, fixed = six_tasks(), []
    for name, task in tasks.items():
        X, y = task.X, task.y
        peer, target = (
            seconds(lambda: tuned_pls(X, y)),
            0.5 if name.startswith(("tecator", "gasoline")) else None,
        )
        for label, kind in REGRESSORS.items():
            yield Ratio(
                f"{label} default on {name}, over tuned PLS", seconds(lambda: kind().fit(X, y)), peer, target
            )
        ours = seconds(lambda: fk.PenalizedRegressor(fk.Sobolev(2)).fit(X, y), 0.3)
        peer = np.inf
        for mode, threads in product(("svd", "eigen"), (1, None)):
            with threadpool_limits(threads):
                peer = min(peer, seconds(partial(ridge(X, 50, gcv_mode=mode).fit, X, y), 0.3))
        fixed.append(Ratio(f"Yuan–Cai on {name}, over RidgeCV", ours, peer))
    yield from fixed
    yield Ratio(
        "Yuan–Cai over RidgeCV, geometric mean of six", geometric_mean(r.value for r in fixed), 1, 0.5, ""
    )
    X, y = fk.theory.hall_horowitz(points=3000).sample(20)
    yield Ratio(
        "penalized default on 20 × 3,000, over tuned PLS",
        seconds(lambda: fk.PenalizedRegressor().fit(X, y)),
        seconds(lambda: tuned_pls(X, y, 15)),
    )


def against_scikit_fda():
    from skfda import FDataGrid
    from skfda.misc.operators import LinearDifferentialOperator
    from skfda.misc.regularization import L2Regularization
    from skfda.ml.regression import LinearRegression
    from skfda.representation.basis import BSplineBasis

    task = six_tasks()["tecator fat"]
    curves, basis = FDataGrid(task.X, task.grid), BSplineBasis((850, 1050), 40)
    peer = LinearRegression(
        coef_basis=[basis], regularization=L2Regularization(LinearDifferentialOperator(2))
    )
    ours = seconds(lambda: fk.PenalizedRegressor(fk.Sobolev(2)).fit(curves, task.y))
    theirs = seconds(lambda: peer.fit(curves.to_basis(basis), task.y))
    yield Ratio("Yuan–Cai with its search, over one scikit-fda fit with 40 splines", ours, theirs, 1 / 50)


def containers():
    from skfda import FDataGrid

    design = fk.theory.hall_horowitz(points=500, curve_noise=0.05)
    X, y = design.sample(100_000)
    model = fk.PenalizedRegressor().fit(X, y)
    coefficients = design.weights * model.slope_.values
    yield Ratio(
        "predict on 100,000 × 500, over X @ b",
        seconds(lambda: model.predict(X)),
        seconds(lambda: X @ coefficients),
        1.5,
    )
    others = {
        "xarray": xr.DataArray(X, {"t": design.grid}, ("sample", "t")),
        "FDataGrid": FDataGrid(X, design.grid),
        "DataFrame": pd.DataFrame(X, columns=design.grid, copy=False),
    }
    for name, data in others.items():
        for job, call in {"fit": lambda data: model.fit(data, y), "predict": model.predict}.items():
            ours, peer = seconds(lambda: call(data), 2), seconds(lambda: call(X), 2)
            yield Ratio(f"{job} on 100,000 × 500 as {name}, over an array", ours, peer, 1.1)


def images():
    design = fk.theory.square(curve_noise=0.5)
    X, y = design.sample(2000)
    model, peer = fk.PenalizedRegressor(), ridge(X.reshape(2000, -1), 50)
    yield Ratio(
        "2,000 images of 64 × 64, over RidgeCV",
        seconds(lambda: model.fit(X, y)),
        seconds(lambda: peer.fit(X.reshape(2000, -1), y)),
        1,
    )
    risks = map(design.excess_risk, (model.slope_, peer.coef_.reshape(64, 64) / design.weights))
    yield Ratio("the same, excess risk", *risks, 1, "")


def command_line():
    def cold(*arguments):
        return seconds(
            lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), 8
        )

    imports = cold("-c", "import sklearn.linear_model, xarray")
    yield Ratio("fdakacz --help, over half a second", cold("-m", "fdakacz", "--help"), 0.5, 1)
    with tempfile.TemporaryDirectory() as folder:
        model, fit = str(Path(folder, "fat.npz")), ("-m", "fdakacz", "fit", "tecator", "--target", "fat")
        yield Ratio("fdakacz fit tecator, over importing scikit-learn and xarray", cold(*fit), imports, 1.5)
        yield Ratio(
            "the same with --method penalized",
            cold(*fit, "--method", "penalized", "--out", model),
            imports,
            1.5,
        )
        yield Ratio(
            "fdakacz predict, over the same imports",
            cold("-m", "fdakacz", "predict", model, "tecator"),
            imports,
            1.5,
        )


def measure():
    for part in (small_fits, against_scikit_fda, containers, images, command_line):
        yield from part()


if __name__ == "__main__":
    report(measure())
