"""Distances between curves for a nonlinear fit, and the choice of one by leave-one-out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fdakacz.curves.grid import Grid, trapezoid_weights
from fdakacz.curves.terms import Layout
from fdakacz.solvers.online_kernel import Mercer, squared_distances

DISTANCES = {"euclidean": None, "L2": 0, "first derivative": 1, "second derivative": 2}
# Differences are taken across these shares of the grid. A wider span averages more noise away.
_SPANS = (0.01, 0.02, 0.04, 0.08)
# Lengths of the Gaussian kernel, over the typical distance between two curves.
_LENGTHS = 2.0 ** np.arange(-3, 4)
_RIDGES = np.geomspace(1e-6, 1e2, 25)  # over the mean of K(w, w)


@dataclass(frozen=True, eq=False)
class Distance:
    """A map from rows to points, whose Euclidean distance is the one that ``name`` stands for.

    Derivatives are divided differences across ``span``, a share of the grid, with the domain mapped to
    [0, 1]. Each covariate and each curve is multiplied by its entry of ``scales``.
    """

    name: str
    span: float = 0.0
    scales: tuple[float, ...] = ()

    def balanced(self, rows: np.ndarray, layout: Layout) -> "Distance":
        """Return the distance in which covariates and curves, if there are several, vary equally."""
        spreads = [float(np.sqrt(np.var(part - part[0], axis=0).sum())) for part in self._parts(rows, layout)]
        return replace(self, scales=tuple(1 / s if s and len(spreads) > 1 else 1.0 for s in spreads))

    def points(self, rows: np.ndarray, layout: Layout) -> np.ndarray:
        parts = self._parts(rows, layout)
        return np.hstack([scale * part for scale, part in zip(self.scales, parts, strict=True)])

    def _parts(self, rows: np.ndarray, layout: Layout) -> Iterator[np.ndarray]:
        yield from rows.T[: layout.spans[0].start, :, None]
        for term, columns in zip(layout.terms, layout.spans, strict=True):
            yield self._curve(rows[:, columns], term.grid)

    def _curve(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        order = DISTANCES[self.name]
        if not order:
            return values if order is None else values * np.sqrt(grid.weights / grid.weights.sum())
        t = grid.axes[0].unit
        lag = max(round(self.span * len(t)), 1)
        for _ in range(order):
            values, t = (values[:, lag:] - values[:, :-lag]) / (t[lag:] - t[:-lag]), (t[lag:] + t[:-lag]) / 2
        return values * np.sqrt(trapezoid_weights(t))


def candidates(name: str, layout: Layout) -> list[Distance]:
    """Return the distances that ``name``, which may be "auto", leaves to choose from."""
    grids = [term.grid for term in layout.terms]
    size = min(grid.size if len(grid.axes) == 1 else 0 for grid in grids)
    spans = {max(round(span * size), 1): span for span in reversed(_SPANS)}.values()
    found = []
    for each in list(DISTANCES)[1:] if name == "auto" else [name]:
        if not (order := DISTANCES[each]):
            found.append(Distance(each))
        elif size >= order + 2:
            found += [Distance(each, span) for span in spans]
    if not found:
        raise ValueError(f'distance is {name!r}, which needs curves of more points, and no images; use "L2"')
    return found


def tune(
    rows: np.ndarray,
    y: np.ndarray,
    layout: Layout,
    distances: list[Distance],
    kernel: Mercer,
    lengths: bool,
    ridges: tuple[float, float],
) -> tuple[Distance, Mercer, float]:
    """Return the distance, kernel and ridge a with which kernel ridge regression predicts left-out rows best.

    The length is searched if ``lengths``. The ridge is relative to the mean of K(w, w), between ``ridges``.
    Each candidate costs an eigendecomposition, O(n³).
    """
    # A copy of a row would vouch for it, and make interpolation look best.
    distinct = np.sort(np.unique(rows, axis=0, return_index=True)[1])
    rows, y = rows[distinct], y[distinct] - y[distinct].mean()
    searched, trials = np.unique(np.clip(_RIDGES, *ridges))[::-1], []
    for distance in distances:
        distance = distance.balanced(rows, layout)
        points, kernels = distance.points(rows, layout), [kernel]
        if lengths:
            squares = np.triu(squared_distances(points, points), 1)
            typical = float(np.sqrt(np.median(squares[squares > 0]))) if squares.any() else 1.0
            kernels = [Mercer(float(factor * typical)) for factor in _LENGTHS]
        for each in kernels:
            errors = _left_out_errors(each(points, points), y, searched)
            trials.append((errors.min(), distance, each, float(searched[errors.argmin()])))
    # Ties, which rounding would break at random, go to the first: the plainest.
    least = min(trial[0] for trial in trials)
    return next(trial[1:] for trial in trials if trial[0] <= least * (1 + 1e-9))


def _left_out_errors(gram: np.ndarray, y: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    eigenvalues, vectors = np.linalg.eigh(gram / (gram.diagonal().mean() or 1))
    if eigenvalues[0] < -1e-6 * eigenvalues[-1] or not np.allclose(gram, gram.T, atol=1e-8 * gram.max()):
        raise ValueError("the kernel's matrix is not symmetric positive semidefinite; pass a covariance")
    inverses = 1 / (np.maximum(eigenvalues, 0)[:, None] + ridges)
    residuals = vectors @ (inverses * (y @ vectors)[:, None]) / (vectors**2 @ inverses)
    return np.mean(residuals**2, axis=0)
