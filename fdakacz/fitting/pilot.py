"""The pilot of a stream: a penalized fit that chooses the kernel of the Kaczmarz steps."""

from dataclasses import replace

import numpy as np

from fdakacz.arrays.namespace import squared_lengths
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.few_rows import FewRows
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.regression import Fit, fit_responses, solve_directly
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Smoothing

_TYPICAL_ROWS, _TYPICAL_POINTS = 16, 16  # about as many are enough to judge the size of a curve
# The risk that leaving directions out may add, as a share of the exact fit's own.
_TOLERANCE = 0.02


def without_far_curves(sample: Sample, layout: Layout, far: float) -> Sample:
    """Return the sample with less weight on curves ``far`` times farther from the median than usual."""
    if len(sample.weights) < 3:
        return sample
    curves = np.array(sample.rows[:, layout.spans[0].start :: 1 + layout.width // _TYPICAL_POINTS])
    curves -= _middle(curves[:: 1 + len(curves) // _TYPICAL_ROWS])
    squares = squared_lengths(curves)
    if not 0 < (limit := far**2 * _middle(squares)) < squares.max():
        return sample
    return replace(sample, weights=sample.weights * (limit / np.maximum(squares, limit)) ** 2)


def _middle(values: np.ndarray) -> np.ndarray:
    """Return a median of the rows, at a fraction of the cost of ``np.median``."""
    return np.sort(values, axis=0)[len(values) // 2]


def fit_sample(sample: Sample, layout: Layout, smoothing: Smoothing, loss: str) -> Fit:
    """Return the penalized fit to the sample's own rows."""
    count = len(sample.weights)
    numbered = Predictors(layout, (), np.empty((count, 0)), np.arange(count))
    rows = FewRows.of(layout, numbered.ids, sample, smoothing)
    (fit,) = fit_responses(numbered, rows, smoothing, loss, [solve_directly])
    return replace(fit, diagnostics=None)


def directions(pilot: Posterior, growth: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns worth fitting with ``growth`` times the pilot's rows, and their prior precisions.

    The columns start with the unpenalized ones, and are orthonormal over the pilot.
    """
    columns, shares = pilot.worth_fitting(growth, 1e-3 / max(growth, 1), _TOLERANCE)
    fixed, penalties = pilot.data.fixed, np.maximum(1 - shares, 0) / shares
    return np.hstack([fixed, columns / np.sqrt(shares)]), np.append(np.zeros(fixed.shape[1]), penalties)


def centred(coefficients: np.ndarray, data: Compressed) -> np.ndarray:
    """Return an intercept and slope as coefficients of the rows [1, x − centre], for y − offset."""
    level = coefficients[0] + data.centre @ coefficients[1:] - data.offset[0]
    return np.append(level, coefficients[1:])
