"""The Nyström approximation of a kernel matrix from a few of its columns."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import scipy.linalg

from .checks import Seed, require_choice, require_count

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]

PIVOTING = ("greedy", "random", "uniform")

# The diagonal is read off blocks of this many points: few calls of the kernel, and little waste in each.
_DIAGONAL_BLOCK = 32

# A remaining variance this small beside the point's own is rounding error, and must not be divided by.
_NEGLIGIBLE = 1e-13


@dataclass(frozen=True, eq=False)
class Nystrom:
    """A factor F with K ≈ FFᵀ, exact in the rows and columns of the landmarks.

    Attributes
    ----------
    kernel : callable
    landmarks : array of shape (r, ...)
        The chosen points, in the order chosen.
    indices : array of shape (r,)
        Their places among the points.
    factor : array of shape (p, r)
        F. Its rows ``factor[indices]`` are the Cholesky factor L of the landmarks' kernel matrix.
    error : float
        trace(K − FFᵀ) / trace(K).
    """

    kernel: Kernel
    landmarks: np.ndarray = field(repr=False)
    indices: np.ndarray = field(repr=False)
    factor: np.ndarray = field(repr=False)
    error: float

    def features(self, points: np.ndarray) -> np.ndarray:
        """Return the factor's rows at new points, K(points, landmarks) L⁻ᵀ, of shape (len(points), r)."""
        if not len(self.indices):
            return np.zeros((len(points), 0))
        columns = self.kernel(self.landmarks, np.asarray(points))
        return scipy.linalg.solve_triangular(self.factor[self.indices], columns, lower=True).T


def nystrom_factor(
    kernel: Kernel,
    points: np.ndarray,
    rank: int,
    *,
    tolerance: float = 0.0,
    pivoting: str = "greedy",
    random_state: Seed = 0,
) -> Nystrom:
    """Approximate a kernel matrix by K[:, S] K[S, S]⁻¹ K[S, :], without forming it.

    This is a partial Cholesky factorization. For p points and r landmarks it costs O(pr) values of the
    kernel and O(pr²) operations.

    Parameters
    ----------
    kernel : callable
        A positive semidefinite kernel: ``kernel(a, b)`` has shape ``(len(a), len(b))``.
    points : array of shape (p, ...)
    rank : int
        The most landmarks to take. Fewer are taken once the rest of K is rounding error.
    tolerance : float
        Stop once trace(K − FFᵀ) ≤ tolerance · trace(K).
    pivoting : {"greedy", "random", "uniform"}
        The next landmark is the point with the most variance left unexplained, is drawn in proportion to
        that variance, or is drawn uniformly. "greedy" suits grids. "random" suits scattered data, where
        "greedy" spends its landmarks on outliers.
    random_state : int or Generator

    Examples
    --------
    >>> def kernel(s, t):
    ...     return np.exp(-np.subtract.outer(s, t) ** 2)
    >>> sketch = nystrom_factor(kernel, np.linspace(0, 1, 5000), rank=100, tolerance=1e-10)
    >>> sketch.factor.shape
    (5000, 8)
    >>> first, second = sketch.features(np.array([0.25, 0.75]))
    >>> bool(np.isclose(first @ second, np.exp(-0.25)))
    True
    """
    points = np.asarray(points)
    require_count(len(points), "the number of points")
    require_count(rank, "rank")
    require_choice(pivoting, PIVOTING, "pivoting")
    generator = np.random.default_rng(random_state)
    variance = _diagonal(kernel, points)
    left, total = variance.copy(), variance.sum()
    columns = np.empty((min(rank, len(points)), len(points)))
    chosen: list[int] = []
    while len(chosen) < len(columns) and left.sum() > tolerance * total:
        if pivoting == "greedy":
            pivot = int(left.argmax())
        else:
            # Dividing by a pivot far below the largest would magnify rounding errors.
            odds = left if pivoting == "random" else left > 1e-4 * left.max()
            pivot = int(generator.choice(len(points), p=odds / odds.sum()))
        earlier = columns[: len(chosen)]
        column = kernel(points[pivot : pivot + 1], points)[0] - earlier[:, pivot] @ earlier
        column /= np.sqrt(left[pivot])
        column[chosen] = 0
        left -= column**2
        if not left.min() >= -1e-6 * variance.max():
            raise ValueError("the kernel's matrix is not positive semidefinite; pass a covariance function")
        left[left < _NEGLIGIBLE * variance] = left[pivot] = 0
        columns[len(chosen)] = column
        chosen.append(pivot)
    indices = np.array(chosen, dtype=int)
    error = float(left.sum() / total) if total else 0.0
    return Nystrom(kernel, points[indices], indices, columns[: len(chosen)].T.copy(), error)


def _diagonal(kernel: Kernel, points: np.ndarray) -> np.ndarray:
    blocks = np.split(points, range(_DIAGONAL_BLOCK, len(points), _DIAGONAL_BLOCK))
    diagonal = np.concatenate([np.diagonal(kernel(block, block)).astype(float) for block in blocks])
    if not (np.isfinite(diagonal) & (diagonal >= 0)).all():
        raise ValueError("kernel(t, t) is negative or not finite at some point; pass a covariance function")
    return diagonal
