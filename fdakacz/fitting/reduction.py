"""Many curves, reduced at random to the few directions that their slope needs, and the checks of that.

A pilot sample shows the directions. One pass takes the exact moments along them, and a second the exact
gradient in all the others. If that gradient is more than noise, the reduction is given up.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fdakacz.arrays.chunks import read
from fdakacz.arrays.linalg import gram_factor, truncated_svd
from fdakacz.arrays.namespace import Array, like, namespace, on_device, squared_lengths, to_host
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.smoothing import Criterion, Smoothing
from fdakacz.fitting.table import Table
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
    residuals: Array

    def response(self, column: int) -> "Reduced":
        return replace(self, residuals=self.residuals[:, column : column + 1])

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
    table: Table, drawn: np.ndarray, pilot: Array, smoothing: Smoothing
) -> tuple[list[tuple[Posterior, Criterion]], Reduced] | None:
    """Return each response's fit, or None if the curves cannot be reduced safely or need not be.

    The ``pilot`` holds the rows that were ``drawn``, on their device.
    """
    layout = table.predictors.layout
    if len(layout.terms) > 1 or smoothing.penalty == "loo" or table.count * layout.width**2 < _WORTHWHILE:
        return None
    if (scaled := _Pilot.of(table, drawn, pilot)) is None:
        return None
    for directions in _spans(scaled, layout, smoothing):
        sketch = _Sketch.of(scaled, directions)
        if (passed := _two_passes(table, sketch, scaled.means[: layout.width])) is None:
            continue
        data, reduced, start = passed
        fits = list(smoothing.fit(data, layout))
        # The fit must not have moved far from where the gradient was taken, along directions never modelled.
        steps = np.column_stack([posterior.coefficients[1:] for posterior, _ in fits]) - start
        unmodelled = np.sum(scaled.times(sketch.remainder(steps)) ** 2, axis=0) / data.weight
        if (unmodelled <= [_allowance(posterior) for posterior, _ in fits]).all():
            return fits, reduced
    return None


@dataclass(frozen=True, eq=False)
class _Pilot:
    """The pilot's centred ``rows`` and ``responses``, times ``roots`` that give them all the rows' weight.

    Above noise whose largest singular value is ``edge``, the curves are ``left`` @ ``leading``.
    """

    rows: Array
    responses: np.ndarray
    roots: np.ndarray
    means: np.ndarray
    growth: float
    left: np.ndarray
    leading: np.ndarray
    edge: float

    @classmethod
    def of(cls, table: Table, drawn: np.ndarray, rows: Array) -> "_Pilot | None":
        """Return None if the curves have no low rank, or the pilot cannot tell the covariates apart."""
        weights, targets = to_host(read(table.weights, drawn)), to_host(read(table.targets, drawn))
        growth = float(namespace(rows).sum(table.weights)) / weights.sum()
        shares, roots = weights / weights.sum(), np.sqrt(growth * weights)[:, None]
        centre, offset = like(shares, rows) @ rows, shares @ targets
        skipped = table.predictors.layout.spans[0].start
        rows = rows - centre
        rows *= like(roots, rows)
        if np.linalg.matrix_rank(np.hstack([roots, to_host(rows[:, :skipped])])) <= skipped:
            return None
        if (spectrum := _spectrum(rows[:, skipped:])) is None:
            return None
        left, leading, edge = spectrum
        means, leading = np.concatenate([to_host(centre), offset]), np.pad(leading, [(0, 0), (skipped, 0)])
        return cls(rows, roots * (targets - offset), roots, means, growth, left, leading, edge)

    def times(self, matrix: np.ndarray) -> np.ndarray:
        return to_host(self.rows @ like(matrix, self.rows))

    def loadings(self, scores: np.ndarray) -> np.ndarray:
        """Return the regression of the rows on orthonormal scores."""
        return to_host(like(scores.T, self.rows) @ self.rows)

    def compress(self, layout: Layout) -> Compressed:
        """Return the pilot's least-squares problem, without the curves' noise."""
        covariates, count = to_host(self.rows[:, : layout.spans[0].start]), len(self.roots)
        basis, spanned = np.linalg.qr(np.hstack([self.left, self.roots, covariates, self.responses]))
        factor = spanned[:, : len(self.leading)] @ self.leading
        factor[:, : covariates.shape[1]] = basis.T @ covariates
        table = np.hstack([basis.T @ self.roots, factor, basis.T @ self.responses])
        return Compressed.of(table, self.means, layout, count, float(np.mean(self.roots**2)))


def _spans(pilot: _Pilot, layout: Layout, smoothing: Smoothing) -> Iterator[np.ndarray]:
    """Yield the sets of directions to try, the cheapest first."""
    covariates = np.eye(layout.width, layout.spans[0].start)
    if on_device(pilot.rows):  # there a pass is bound by memory, and takes less time than a trial fit
        yield np.hstack([covariates, pilot.leading.T])
    trials = replace(smoothing, penalty="reml").fit(pilot.compress(layout), layout)
    supervised = np.hstack([covariates, *(_needed(trial, pilot.growth) for trial, _ in trials)])
    yield supervised
    yield np.hstack([supervised, pilot.leading.T])


def _spectrum(curves: Array) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Return U and SVᵀ above the curves' noise, and the largest singular value of noise, or None if rough."""
    height, width = curves.shape
    for rank in (rank for rank in _RANKS if rank <= width // 4):
        # A device would wait for the host to draw a dense projection.
        projection = "sparse" if on_device(curves) else "gaussian"
        low = randomized_svd(curves, rank, power_steps=0 if rank > _RANKS[0] else 1, projection=projection)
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

    Over the scaled pilot, all the scores are orthonormal, and the noise has the sums of squares ``variances``
    at each point and at each frequency.
    """

    directions: np.ndarray
    loadings: np.ndarray
    minor_directions: np.ndarray
    minor_loadings: np.ndarray
    variances: list[np.ndarray]

    @classmethod
    def of(cls, pilot: _Pilot, spanning: np.ndarray) -> "_Sketch":
        rows, left, scores = pilot.rows, pilot.left, pilot.times(spanning)
        norms = np.linalg.norm(scores, axis=0)
        norms[norms == 0] = 1
        basis, singular, right = truncated_svd(scores / norms, 1e-6)
        directions, loadings = spanning @ (right.T / singular / norms[:, None]), pilot.loadings(basis)
        sizes = np.sqrt(squared_lengths(pilot.leading))
        principal = pilot.leading / sizes[:, None]
        _, singular, right = truncated_svd((left - basis @ (basis.T @ left)) * sizes, pilot.edge)
        minor = right @ principal
        minor_directions = (minor.T - directions @ (loadings @ minor.T)) / singular
        minor_scores = pilot.times(minor_directions)
        minor_loadings = pilot.loadings(minor_scores)
        noise = like(np.hstack([basis, minor_scores]), rows) @ like(
            np.vstack([loadings, minor_loadings]), rows
        )
        noise -= rows
        # New rows leave more than the pilot's own, on which the loadings were fitted.
        fitted = len(loadings) + len(minor_loadings)
        inflation = (len(left) + fitted) / (len(left) - fitted)
        # Inside the leading directions the pilot leaves nothing, but new rows do.
        variances = [
            np.maximum(inflation * (outside + inside * np.median(outside)), (_ROUNDING * sizes[0]) ** 2)
            for outside, inside in zip(_powers(noise), _powers(like(principal, rows)), strict=True)
        ]
        return cls(directions, loadings, minor_directions, minor_loadings, variances)

    def remainder(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the part of the coefficients that no score sees."""
        major = self.directions @ (self.loadings @ coefficients)
        return coefficients - major - self.minor_directions @ (self.minor_loadings @ coefficients)


def _two_passes(
    table: Table, sketch: _Sketch, centre: np.ndarray
) -> tuple[Compressed, Reduced, np.ndarray] | None:
    """Return the reduced problem, the scores, and their least-squares fit; or None if they miss signal."""
    predictors, size = table.predictors, sketch.directions.shape[1]
    scores = predictors.map(lambda chunk: chunk.dot(sketch.directions))
    xp, moments = namespace(scores), Moments.of(scores, table.targets, table.weights)
    root = gram_factor(moments.products, table.targets.shape[1])
    theta = np.linalg.lstsq(root[:, :size], root[:, size:])[0]
    level = moments.mean[size:] - moments.mean[:size] @ theta
    residuals = table.targets - like(level, scores) - scores @ like(theta, scores)
    loads = table.weights[:, None] * residuals
    gradient = predictors.fold(Predictors.transposed_dot, operator.add, loads)
    # Both of these vanish but for rounding, which would hide the smallest directions.
    gradient -= np.outer(centre, to_host(xp.sum(loads, axis=0)))
    gradient -= sketch.loadings.T @ (sketch.directions.T @ gradient)

    squares = to_host(xp.sum(loads * residuals, axis=0))
    minor = sketch.minor_directions.T @ gradient
    rest = gradient.T - minor.T @ sketch.minor_loadings
    for noise, along, across in zip(
        np.sqrt(squares / table.count) + np.finfo(float).tiny, minor.T, rest, strict=True
    ):
        views = map(np.divide, _powers(across[None] / noise), sketch.variances)
        if any(_beyond_noise(view, len(squares)) for view in [(along / noise) ** 2, *views]):
            return None
    start = sketch.directions @ theta
    left_over = np.sqrt(np.maximum(squares - np.sum(minor**2, axis=0), 0))
    factor = np.vstack([root[:, :size] @ sketch.loadings, sketch.minor_loadings])
    rows = np.zeros((1 + len(factor) + len(squares), 1 + factor.shape[1] + len(squares)))
    rows[0, 0] = np.sqrt(moments.weight)
    rows[1 : 1 + len(factor), 1:] = np.hstack([factor, factor @ start])
    rows[1 + len(root) :, -len(squares) :] += np.vstack([minor, np.diag(left_over)])
    centre = centre + (moments.mean[:size] - centre @ sketch.directions) @ sketch.loadings
    means = np.concatenate([centre, moments.mean[size:]])
    data = Compressed.of(rows, means, predictors.layout, table.count, moments.weight / table.count)
    return data, Reduced(sketch.directions, sketch.loadings, scores, residuals), start


def _powers(rows: Array) -> list[np.ndarray]:
    """Return the rows' sums of squares at each point, and along the cosines and sines by frequency."""
    xp = namespace(rows)
    waves = xp.fft.rfft(rows, norm="ortho")
    points, *parts = (to_host(squared_lengths(part.T)) for part in (rows, xp.real(waves), xp.imag(waves)))
    return [points, 2 * np.column_stack(parts).ravel()]


def _beyond_noise(squares: np.ndarray, responses: int) -> bool:
    """Whether any run of 1, 2, 4, ... entries is too large for the squares of standard normal noise."""
    run = 1
    surprise = np.log((1 + 6 * len(squares) * responses) / _FALSE_ALARMS)
    while len(squares):
        # The bound of Laurent and Massart (2000) on a sum of squares.
        if not squares.max() <= run + 2 * np.sqrt(run * surprise) + 2 * surprise:
            return True
        if len(squares) == 1:
            break
        squares, run = np.add.reduceat(squares, np.arange(0, len(squares), 2)), 2 * run
    return False
