"""Fits on a GPU against that device's own Gram matrix and ``eigh``.

python -m benchmarks.gpu [CURVES] times PyTorch and CuPy, whichever find a GPU. The default, a million
curves, needs 20 GB on the device for each.
"""

import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np

import fdakacz as fk
from benchmarks.harness import Ratio, report, seconds
from benchmarks.scale import design_of
from benchmarks.speed import REGRESSORS
from fdakacz.fitting import reduction

POINTS = 2000


def simulate(name, design, count, block=50_000):
    """Draw the design's curves on the device, where their noise takes a moment rather than a minute."""
    xp = import_module(name)
    if name == "torch":
        xp.set_default_device("cuda")
        xp.manual_seed(0)
    else:
        xp.random.seed(0)
    normal, components = (xp.randn if name == "torch" else xp.random.randn), xp.asarray(design.components)
    scores = normal(count, len(components), dtype=xp.float64)
    X = scores @ components
    for start in range(0, count, block):
        X[start : start + block] += design.curve_noise * normal(
            *X[start : start + block].shape, dtype=xp.float64
        )
    signal = scores @ (components @ xp.asarray(design.weights * design.slope))
    return xp, X, signal + design.sigma * normal(count, dtype=xp.float64)


def on_library(name, count):
    design = design_of(POINTS)
    xp, X, y = simulate(name, design, count)
    # Taking a value to the host waits for the device.
    peer = seconds(lambda: float(xp.linalg.eigh(X.T @ X)[0][0]))
    reduction._WORTHWHILE, usual = np.inf, reduction._WORTHWHILE
    exact = design.excess_risk(fk.PenalizedRegressor().fit(X, y).slope_)
    reduction._WORTHWHILE = usual
    for label, kind in REGRESSORS.items():
        model, case = kind(), f"{label} at {count:,} × {POINTS:,} in {name}"
        yield Ratio(f"{case}, over Gram and eigh", seconds(lambda: model.fit(X, y), 2), peer, 1 / 5)
        yield Ratio(
            f"{case}, excess risk over the exact fit's", design.excess_risk(model.slope_), exact, 1.2, ""
        )
    b = xp.asarray(design.slope)
    ours, product = seconds(lambda: float(model.predict(X)[0])), seconds(lambda: float((X @ b)[0]))
    yield Ratio(f"predict in {name}, over X @ b", ours, product, 1.5)


def measure(count=1_000_000):
    for name in filter(find_spec, ("torch", "cupy")):
        if import_module(name).cuda.is_available():
            yield from on_library(name, count)


if __name__ == "__main__":
    report(measure(*map(int, sys.argv[1:])))
