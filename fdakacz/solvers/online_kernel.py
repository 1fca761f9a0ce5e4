"""Online regression with a Mercer kernel: f ← (1 − η_kλ)f + η_k(y_k − f(w_k))K(w_k, ·), from f = 0."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdakacz.arrays.compiled import compiled
from fdakacz.sketching.nystrom import nystrom_factor
from fdakacz.solvers.averages import polynomial_shares
from fdakacz.solvers.steps import Step, step_sizes

# Eigenvalues of the landmarks' kernel matrix below this share of the largest are too inexact to divide by.
_NEGLIGIBLE = 1e-11
_BLOCK = 512  # points whose kernel values are held at a time
_CANDIDATES = 4  # points drawn for each landmark that is to be chosen
_STEPS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Mercer:
    """The kernel exp(−‖u − v‖²/(2·length²)), or a ``function`` of two sets of points, perhaps normalized.

    Examples
    --------
    >>> Mercer(function=lambda u, v: u @ v.T, normalize=True)(np.array([[3.0, 4.0]]), np.eye(2))
    array([[0.6, 0.8]])
    """

    length: float = 1.0
    function: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    normalize: bool = False

    def __call__(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        if self.function is None:
            return np.exp(squared_distances(u, v) / (-2 * self.length**2))
        values = np.asarray(self.function(u, v), dtype=float)
        if values.shape != (len(u), len(v)) or not np.isfinite(values).all():
            raise ValueError(
                f"kernel(u, v) must return finite values of shape {(len(u), len(v))}, one for each pair of "
                f"rows, but returned shape {values.shape} or a NaN; see sklearn.metrics.pairwise for examples"
            )
        if not self.normalize:
            return values
        sizes = np.sqrt(np.outer(*map(replace(self, normalize=False).diagonal, (u, v))))
        return np.divide(values, sizes, out=np.zeros_like(values), where=sizes > 0)

    def diagonal(self, points: np.ndarray) -> np.ndarray:
        """Return K(w, w) for each point."""
        if self.function is None:
            return np.ones(len(points))
        blocks = np.array_split(points, -(-len(points) // 64))
        diagonal = np.concatenate([self(block, block).diagonal() for block in blocks])
        if diagonal.min() < 0:
            raise ValueError(
                f"kernel(w, w) is {diagonal.min():.3g} at some point; pass a covariance function"
            )
        return diagonal


def squared_distances(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Return ‖u_i − v_j‖². Moving the origin to a point keeps a common offset from costing digits."""
    u, v = u - v[0], v - v[0]
    return np.maximum(np.sum(u**2, axis=1)[:, None] + np.sum(v**2, axis=1) - 2 * u @ v.T, 0)


@dataclass(frozen=True)
class Schedule:
    """The steps η_k, in units of 1/(λ + the largest K(w, w) so far); λ; and whether to average."""

    step: Step
    penalty: float
    average: bool


@dataclass(frozen=True, eq=False)
class Expansion:
    """The function Σ c_j K(landmark_j, ·) after ``count`` steps.

    The coefficients c are those of the ``iterate``, and of the iterates' ``mean``, in which the k-th weighs
    about k³. A step on a point that is no landmark takes K(w, ·) projected on the landmarks' span: this is
    the iteration under the Nyström kernel.
    """

    kernel: Mercer
    landmarks: np.ndarray
    iterate: np.ndarray
    mean: np.ndarray
    count: int = 0
    largest: float = 0.0

    @classmethod
    def zero(cls, kernel: Mercer, landmarks: np.ndarray) -> "Expansion":
        return cls(kernel, landmarks, np.zeros(len(landmarks)), np.zeros(len(landmarks)))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the averaged function's values."""
        blocks = np.split(points, range(_BLOCK, len(points), _BLOCK))
        return np.concatenate([self.kernel(block, self.landmarks) @ self.mean for block in blocks])

    def streamed(self, points: np.ndarray, y: np.ndarray, schedule: Schedule, most: float) -> "Expansion":
        """Take a step on each point in order. Each becomes a landmark, until there are ``most``."""
        f, start, whitener = self, 0, None
        while start < len(y):
            old = len(f.landmarks)
            rows = slice(start, start + int(min(_BLOCK, most - old if old < most else _BLOCK)))
            block, start = points[rows], rows.stop
            if old < most:
                iterate, mean = np.pad([f.iterate, f.mean], [(0, 0), (0, len(block))])
                f = replace(f, landmarks=np.vstack([f.landmarks, block]), iterate=iterate, mean=mean)
                values, moves = f.kernel(block, f.landmarks), np.eye(len(block), len(f.landmarks), old)
            else:
                whitener = f._whitener if whitener is None else whitener
                values = f.kernel(block, f.landmarks)
                moves = values @ whitener @ whitener.T
            largest = np.maximum(np.maximum.accumulate(f.kernel.diagonal(block)), f.largest)
            f = f._advanced(values, moves, y[rows], np.arange(len(block)), largest, schedule, 0)
        if whitener is not None:
            vars(f)["_whitener"] = whitener  # the landmarks are the same, so the next chunk can reuse it
        return f

    @cached_property
    def _whitener(self) -> np.ndarray:
        """W with WWᵀ the pseudo-inverse of the landmarks' kernel matrix."""
        eigenvalues, vectors = np.linalg.eigh(self.kernel(self.landmarks, self.landmarks))
        kept = eigenvalues > _NEGLIGIBLE * eigenvalues[-1]
        return vectors[:, kept] / np.sqrt(eigenvalues[kept])

    def _advanced(
        self,
        values: np.ndarray,
        moves: np.ndarray,
        y: np.ndarray,
        rows: np.ndarray,
        largest: np.ndarray,
        schedule: Schedule,
        horizon: int,
    ) -> "Expansion":
        counts, units = self.count + np.arange(1.0, len(rows) + 1), largest + schedule.penalty
        steps = step_sizes(schedule.step, counts, horizon) / np.where(units > 0, units, np.inf)
        shares = polynomial_shares(counts) if schedule.average else np.ones(len(rows))
        iterate, mean = self.iterate.copy(), self.mean.copy()
        _sweep(values, moves, y, iterate, mean, rows, steps, shares, float(schedule.penalty))
        if not np.isfinite(mean).all():
            raise ValueError("the iteration diverged; pass a positive semidefinite kernel, or a shorter step")
        return Expansion(self.kernel, self.landmarks, iterate, mean, int(counts[-1]), float(largest[-1]))


def shuffled_passes(
    kernel: Mercer, points: np.ndarray, y: np.ndarray, schedule: Schedule, passes: int, most: float, seed: int
) -> Expansion:
    """Return the function after several passes, each in a new order, on at most ``most`` landmarks.

    A step costs O(landmarks), and the points' kernel values take O(points × landmarks) memory.

    Examples
    --------
    >>> points, y = np.array([[0.0], [1.0]]), np.array([3.0, -1.0])
    >>> shuffled_passes(Mercer(), points, y, Schedule(1.0, 0.0, False), 100, np.inf, 0)(points).round(6)
    array([ 3., -1.])
    """
    generator, count = np.random.default_rng(seed), len(y)
    if count <= most:
        f = Expansion.zero(kernel, points.copy())
        values, moves = kernel(points, points), np.eye(count)
    else:
        drawn = points[generator.permutation(count)[: _CANDIDATES * int(most)]]
        chosen = nystrom_factor(kernel, drawn, int(most), pivoting="random", random_state=generator).landmarks
        f = Expansion.zero(kernel, chosen if len(chosen) else drawn[:1])
        values = kernel(points, f.landmarks)
        moves = values @ f._whitener @ f._whitener.T
    largest, together = kernel.diagonal(points).max(keepdims=True), max(_STEPS_AT_ONCE // count, 1)
    for done in range(0, passes, together):
        rows = generator.permuted(
            np.tile(np.arange(count), (min(together, passes - done), 1)), axis=1
        ).ravel()
        f = f._advanced(values, moves, y, rows, largest, schedule, passes * count)
    # Later points then weigh in the average as they would after one pass.
    return replace(f, iterate=f.mean, count=count)


@compiled
def _sweep(
    values: np.ndarray,
    moves: np.ndarray,
    y: np.ndarray,
    iterate: np.ndarray,
    mean: np.ndarray,
    rows: np.ndarray,
    steps: np.ndarray,
    shares: np.ndarray,
    penalty: float,
) -> None:
    for k, i in enumerate(rows):
        fitted = 0.0
        for j in range(len(iterate)):
            fitted += values[i, j] * iterate[j]
        kept, length, share = 1 - steps[k] * penalty, steps[k] * (y[i] - fitted), shares[k]
        for j in range(len(iterate)):
            iterate[j] = kept * iterate[j] + length * moves[i, j]
            mean[j] += share * (iterate[j] - mean[j])
