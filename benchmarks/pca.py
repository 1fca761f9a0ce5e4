"""FunctionalPCA against scikit-fda's FPCA, at 5,000 curves by 1,000 points."""

import numpy as np
from skfda import FDataGrid
from skfda.preprocessing.dim_reduction import FPCA

import fdakacz as fk
from benchmarks.harness import Ratio, report, seconds


def measure():
    generator, t = np.random.default_rng(0), np.linspace(0, 1, 1000)
    curves = np.cumsum(generator.normal(size=(5000, len(t))), axis=1) / np.sqrt(len(t))
    data = FDataGrid(curves, t)
    for count in (3, 10):
        ours, peer = fk.FunctionalPCA(count), FPCA(count)
        times = [seconds(lambda model=model: model.fit(data)) for model in (ours, peer)]
        pairs = zip(ours.components_(t), peer.components_.data_matrix[..., 0], strict=True)
        assert min(abs(np.trapezoid(a * b, t)) for a, b in pairs) > 0.999
        yield Ratio(f"{count} components of Brownian motion, against scikit-fda", *times, target=0.2)


if __name__ == "__main__":
    report(measure())
