"""Many curves, reduced at random to the few directions that their slope needs, and the checks of that.

A pilot sample shows the directions. One pass takes the exact moments along them, and a second the exact
gradient in all the others. If that gradient is more than noise, the reduction is given up.
"""

import operator
from dataclasses import dataclass, replace

import numpy as np

from fdakacz.arrays.linalg import gram_factor, truncated_svd
from fdakacz.arrays.namespace import Array, like, to_host
from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.compression import Compressed, effective_count
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Criterion, Smoothing
from fdakacz.sketching.low_rank import randomized_svd
from fdakacz.solvers.moments import Moments

# Below this many operations the exact moments take no longer than the pilot does.
_WORTHWHILE = 5e9
_RANKS = (64, 256)  # tried in turn, up to a quarter of the grid
# What the leading directions leave must be white noise, holding at most this share of the variance, and
# within this factor of the Marchenko–Pastur edge. Or it must be rounding error, relative to the first.
_NOISE_SHARE, _FLAT, _ROUNDING = 0.2, 1.3, 1e-10
# The risk that one approximation may add, as a share of the exact fit's own, σ²·edf/n.
_TOLERANCE = 0.05
_FALSE_ALARMS = 0.01


@dataclass(frozen=True, eq=False)
class Reduced:
    """The rows' ``scores`` = x @ ``directions``, with x ≈ scores @ ``loadings``, and their ``residuals``."""

    directions: np.ndarray
    loadings: np.ndarray
    scores: Array
    residuals: np.ndarray

    def response(self, column: int) -> "Reduced":
        return replace(self, residuals=self.residuals[:, [column]])

    def restrict(self, columns: np.ndarray) -> np.ndarray:
        """Return the nearest coefficients, of shape (1 + width, k), that the scores can express."""
        return np.vstack([columns[:1], self.directions @ (self.loadings @ columns[1:])])

    def holds(self, posterior: Posterior) -> bool:
        """Whether the scores can express the fit."""
        coefficients = posterior.coefficients[:, None]
        lost = posterior.data.factor @ (coefficients - self.restrict(coefficients))
        return bool(np.sum(lost**2) <= _allowance(posterior))


def _allowance(posterior: Posterior) -> float:
    return _TOLERANCE * posterior.edf * posterior.noise_variance


def reduce_and_fit(
    predictors: Predictors, targets: np.ndarray, weights: np.ndarray, pilot: Sample, smoothing: Smoothing
) -> tuple[list[tuple[Posterior, Criterion]], Reduced] | None:
    """Return each response's fit, or None if the curves cannot be reduced safely or need not be."""
    layout, count, skipped = (
        predictors.layout,
        int(np.count_nonzero(weights)),
        predictors.layout.spans[0].start,
    )
    if len(layout.terms) > 1 or smoothing.penalty == "loo" or count * layout.width**2 < _WORTHWHILE:
        return None
    # The pilot stands for all the rows: its Gram matrix is scaled up to theirs.
    means = np.concatenate([np.average(part, 0, pilot.weights) for part in (pilot.rows, pilot.targets)])
    growth = weights.sum() / pilot.weights.sum()
    roots = np.sqrt(growth * pilot.weights)[:, None]
    rows, responses = (
        roots * (pilot.rows - means[: layout.width]),
        roots * (pilot.targets - means[layout.width :]),
    )
    spectrum = _spectrum(rows[:, skipped:])
    if spectrum is None or np.linalg.matrix_rank(np.hstack([roots, rows[:, :skipped]])) <= skipped:
        return None
    left, leading, edge = spectrum
    leading = np.hstack([np.zeros((len(leading), skipped)), leading])

    basis, spanned = np.linalg.qr(np.hstack([left, roots, rows[:, :skipped], responses]))
    factor = spanned[:, : len(leading)] @ leading
    factor[:, :skipped] = basis.T @ rows[:, :skipped]
    table = np.hstack([basis.T @ roots, factor, basis.T @ responses])
    trial = Compressed.of(table, means, layout, len(rows), weights.sum() / len(rows))
    needed = [
        _needed(posterior, growth) for posterior, _ in replace(smoothing, penalty="reml").fit(trial, layout)
    ]
    supervised = np.hstack([np.eye(layout.width, skipped), *needed])

    for directions in (supervised, np.hstack([supervised, leading.T])):
        sketch = _Sketch.of(rows, left, leading, edge, directions)
        if (passed := _two_passes(predictors, targets, weights, sketch, means[: layout.width])) is None:
            continue
        table, centre, reduced, start = passed
        counting = effective_count(weights, layout)
        data = Compressed.of(table, centre, layout, counting, weights.sum() / counting)
        fits = list(smoothing.fit(data, layout))
        # The fit must not have moved far from where the gradient was taken, along directions never modelled.
        steps = np.column_stack([posterior.coefficients[1:] for posterior, _ in fits]) - start
        unmodelled = np.sum((rows @ sketch.remainder(steps)) ** 2, axis=0) / data.weight
        if all(
            error <= _allowance(posterior) for error, (posterior, _) in zip(unmodelled, fits, strict=True)
        ):
            return fits, reduced
    return None


def _spectrum(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Return U and SVᵀ above the curves' noise, and the largest singular value of noise, or None if rough."""
    height, width = curves.shape
    for rank in (rank for rank in _RANKS if rank <= width // 4):
        low = randomized_svd(curves, rank, power_steps=0 if rank > _RANKS[0] else 1)
        total = np.sum(low.values**2) / max(1 - low.error**2, np.finfo(float).eps)
        deviation = low.error * np.sqrt(total / ((height - rank) * (width - rank)))
        edge = max(_FLAT * deviation * (np.sqrt(height) + np.sqrt(width)), _ROUNDING * low.values[0])
        kept = low.values > edge
        if kept[0] and not kept[-rank // 16 :].any() and low.error**2 <= _NOISE_SHARE:
            return low.left[:, kept], low.values[kept, None] * low.right[kept], edge
    return None


def _needed(pilot: Posterior, growth: float) -> np.ndarray:
    """Return the directions that the pilot's kernel would fit, given ``growth`` times as many rows."""
    columns, _ = pilot.worth_fitting(growth, 0.01 / growth, _TOLERANCE)
    return np.hstack([pilot.data.fixed, columns])[1:]


@dataclass(frozen=True, eq=False)
class _Sketch:
    """x = (x @ directions) @ loadings + (x @ minor_directions) @ minor_loadings + noise.

    Over the scaled pilot, all the scores are orthonormal, and the noise has the norms ``deviations`` at each
    point and at each frequency.
    """

    directions: np.ndarray
    loadings: np.ndarray
    minor_directions: np.ndarray
    minor_loadings: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(
        cls, rows: np.ndarray, left: np.ndarray, leading: np.ndarray, edge: float, spanning: np.ndarray
    ) -> "_Sketch":
        scores = rows @ spanning
        norms = np.linalg.norm(scores, axis=0)
        norms[norms == 0] = 1
        basis, singular, right = truncated_svd(scores / norms, 1e-6)
        directions, loadings = spanning / norms @ (right.T / singular), basis.T @ rows
        sizes = np.linalg.norm(leading, axis=1)
        _, singular, right = truncated_svd((left - basis @ (basis.T @ left)) * sizes, edge)
        minor = right @ (leading / sizes[:, None])
        minor_directions = (minor.T - directions @ (loadings @ minor.T)) / singular
        minor_scores = rows @ minor_directions
        minor_loadings = minor_scores.T @ rows
        noise = rows - np.hstack([basis, minor_scores]) @ np.vstack([loadings, minor_loadings])
        # New rows leave more than the pilot's own, on which the loadings were fitted.
        fitted = len(loadings) + len(minor_loadings)
        inflation = np.sqrt((len(rows) + fitted) / (len(rows) - fitted))
        spreads = []
        for view in (np.asarray, _frequencies):
            variances = np.sum(view(noise) ** 2, axis=0)
            # Inside the leading directions the pilot leaves nothing, but new rows do.
            inside = np.sum(view(leading / sizes[:, None]) ** 2, axis=0)
            spreads.append(np.sqrt(variances + inside * np.median(variances)))
        deviations = np.maximum(inflation * np.array(spreads), _ROUNDING * sizes[0])
        return cls(directions, loadings, minor_directions, minor_loadings, deviations)

    def remainder(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the part of the coefficients that no score sees."""
        major = self.directions @ (self.loadings @ coefficients)
        return coefficients - major - self.minor_directions @ (self.minor_loadings @ coefficients)


def _two_passes(
    predictors: Predictors, targets: np.ndarray, weights: np.ndarray, sketch: _Sketch, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Reduced, np.ndarray] | None:
    """Return a table with the rows' Gram matrix, their means, the scores and their fit, or None."""
    size = sketch.directions.shape[1]
    scores = predictors.map(lambda chunk: chunk.dot(sketch.directions))
    moments = Moments.of(scores, targets, weights)
    root = gram_factor(moments.products, targets.shape[1])
    theta = np.linalg.lstsq(root[:, :size], root[:, size:])[0]
    residuals = (
        targets - moments.mean[size:] - to_host(scores @ like(theta, scores)) + moments.mean[:size] @ theta
    )
    loads = weights[:, None] * residuals
    gradient = predictors.fold(Predictors.transposed_dot, operator.add, loads)
    # Both of these vanish but for rounding, which would hide the smallest directions.
    gradient -= np.outer(centre, loads.sum(axis=0))
    gradient -= sketch.loadings.T @ (sketch.directions.T @ gradient)

    squares = np.sum(loads * residuals, axis=0)
    noise = np.sqrt(squares / np.count_nonzero(weights)) + np.finfo(float).tiny
    minor = sketch.minor_directions.T @ gradient
    rest = gradient.T - minor.T @ sketch.minor_loadings
    views = (
        minor,
        *(
            (view / scale).T
            for view, scale in zip((rest, _frequencies(rest)), sketch.deviations, strict=True)
        ),
    )
    if any(_beyond_noise(view / noise) for view in views):
        return None
    start = sketch.directions @ theta
    left_over = np.sqrt(np.maximum(squares - np.sum(minor**2, axis=0), 0))
    factor = np.vstack([root[:, :size] @ sketch.loadings, sketch.minor_loadings])
    table = np.zeros((1 + len(factor) + len(squares), 1 + factor.shape[1] + len(squares)))
    table[0, 0] = np.sqrt(moments.weight)
    table[1 : 1 + len(factor), 1:] = np.hstack([factor, factor @ start])
    table[1 + len(root) :, -len(squares) :] += np.vstack([minor, np.diag(left_over)])
    centre = centre + (moments.mean[:size] - centre @ sketch.directions) @ sketch.loadings
    means = np.concatenate([centre, moments.mean[size:]])
    return table, means, Reduced(sketch.directions, sketch.loadings, scores, residuals), start


def _frequencies(rows: np.ndarray) -> np.ndarray:
    from scipy.fft import dct

    return dct(rows, norm="ortho")


def _beyond_noise(series: np.ndarray) -> bool:
    """Whether any run of 1, 2, 4, ... entries of a column is too large for standard normal noise."""
    squares, run = series**2, 1
    surprise = np.log((1 + 6 * series.size) / _FALSE_ALARMS)
    while len(squares):
        # The bound of Laurent and Massart (2000) on a sum of squares.
        if not squares.max() <= run + 2 * np.sqrt(run * surprise) + 2 * surprise:
            return True
        if len(squares) == 1:
            break
        squares, run = np.add.reduceat(squares, np.arange(0, len(squares), 2)), 2 * run
    return False
