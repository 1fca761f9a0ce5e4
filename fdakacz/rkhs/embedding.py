"""The linear map z = RᵀWx from a curve's values to coordinates of a = ∫X(s)K_s ds, for K = RRᵀ.

Inner products of coordinates are inner products in the kernel's space. A vector θ stands for the slope
β = Rθ, with ∫Xβ = z·θ and ‖β‖_K = ‖θ‖. The domain is [0, 1].
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise

import numpy as np
import scipy.linalg

from fdakacz.curves.grid import trapezoid_weights


class Embedding(ABC):
    """A matrix WR of shape (points, size), applied along the last axis without being formed."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of coordinates."""

    @property
    def null(self) -> np.ndarray:
        """Which coordinates span the null space of the kernel's seminorm."""
        return np.zeros(self.size, dtype=bool)

    @abstractmethod
    def embed(self, values: np.ndarray) -> np.ndarray:
        """Return the coordinates z of curves, as a new array."""

    @abstractmethod
    def lift(self, theta: np.ndarray) -> np.ndarray:
        """Return the coefficients c = Wβ for which c·x = θ·z: the transpose of `embed`."""


@dataclass(frozen=True, eq=False)
class Diagonal(Embedding):
    """Each value times its own factor."""

    factors: np.ndarray

    @property
    def size(self) -> int:
        return len(self.factors)

    def embed(self, values: np.ndarray) -> np.ndarray:
        return values * self.factors

    def lift(self, theta: np.ndarray) -> np.ndarray:
        return theta * self.factors


@dataclass(frozen=True, eq=False)
class Dense(Embedding):
    """A stored matrix, whose first ``null_size`` columns span the null space."""

    matrix: np.ndarray
    null_size: int = 0

    @property
    def size(self) -> int:
        return self.matrix.shape[1]

    @property
    def null(self) -> np.ndarray:
        return np.arange(self.size) < self.null_size

    def embed(self, values: np.ndarray) -> np.ndarray:
        return values @ self.matrix

    def lift(self, theta: np.ndarray) -> np.ndarray:
        return theta @ self.matrix.T


@dataclass(frozen=True, eq=False)
class Antiderivative(Embedding):
    """The Sobolev kernel of order 1 or 2, by running sums in O(p).

    The first ``order`` coordinates are the integrals against 1 and t − ½. The others describe the curve's
    ``order``-th antiderivative g, after those polynomials are projected out. It is constant or linear on
    each interval, so that ∫g² is a sum of one square per interval.
    """

    points: np.ndarray
    order: int

    @property
    def size(self) -> int:
        return self.order + len(self.points) - 1

    @property
    def null(self) -> np.ndarray:
        return np.arange(self.size) < self.order

    @cached_property
    def _quadrature(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The steps, the weights, the polynomials N, and (NᵀWN)⁻¹NᵀW, which projects onto them."""
        weights = trapezoid_weights(self.points)
        basis = np.vander(self.points - 0.5, self.order, increasing=True)
        weighted = basis.T * weights
        return np.diff(self.points), weights, basis, np.linalg.solve(weighted @ basis, weighted)

    @cached_property
    def _mass(self) -> tuple[np.ndarray, np.ndarray]:
        """The two diagonals of U, for which ∫g² = ‖Ug‖² if g is linear between its values at the points."""
        steps, weights, *_ = self._quadrature
        squares, ratios, _ = scipy.linalg.lapack.dpttrf(2 / 3 * weights, steps / 6)
        diagonal = np.sqrt(squares[:-1])  # g is zero at the last point
        return diagonal, (diagonal * ratios)[:-1]

    def embed(self, values: np.ndarray) -> np.ndarray:
        steps, weights, basis, projector = self._quadrature
        loads = values * weights
        moments = loads @ basis
        loads -= moments @ projector
        z = np.empty((*values.shape[:-1], self.size))
        z[..., : self.order], g = moments, z[..., self.order :]
        _sum_from_right(loads[..., 1:], g)
        if self.order == 1:
            g *= np.sqrt(steps)
            return z
        diagonal, above = self._mass
        g *= steps
        _sum_from_right(g, g)
        neighbours = np.multiply(g[..., 1:], above, out=loads[..., 2:])
        g *= diagonal
        g[..., :-1] += neighbours
        return z

    def lift(self, theta: np.ndarray) -> np.ndarray:
        steps, weights, basis, projector = self._quadrature
        moments, rest = _cut(theta, self.order)
        if self.order == 1:
            rises = np.sqrt(steps) * rest
        else:
            diagonal, above = self._mass
            bends = diagonal * rest
            bends[..., 1:] += above * rest[..., :-1]
            rises = steps * bends.cumsum(axis=-1)
        slope = np.zeros((*theta.shape[:-1], len(weights)))
        rises.cumsum(axis=-1, out=slope[..., 1:])
        return weights * (slope + (moments - slope @ projector.T) @ basis.T)


def _sum_from_right(values: np.ndarray, out: np.ndarray) -> None:
    values[..., ::-1].cumsum(axis=-1, out=out[..., ::-1])


def _cut(values: np.ndarray, *sizes: int) -> list[np.ndarray]:
    """Return runs of the last axis, and what is left. `np.split` takes longer than a small embedding."""
    return [values[..., start:stop] for start, stop in pairwise([0, *accumulate(sizes), None])]


@dataclass(frozen=True, eq=False)
class Fourier(Embedding):
    """Fourier coefficients times ``factors``, on even points of which ``cycle`` make a period, in O(p log p).

    The coordinates are the mean, the cosines and then the sines.
    """

    weights: np.ndarray
    cycle: int
    factors: np.ndarray

    @property
    def size(self) -> int:
        return 1 + 2 * len(self.factors)

    @property
    def null(self) -> np.ndarray:
        return np.arange(self.size) == 0

    def embed(self, values: np.ndarray) -> np.ndarray:
        padding = [(0, 0)] * (values.ndim - 1) + [(0, -len(self.weights) % self.cycle)]
        cycles = np.pad(values * self.weights, padding).reshape(*values.shape[:-1], -1, self.cycle)
        spectrum = np.fft.rfft(cycles.sum(axis=-2))
        waves = spectrum[..., 1:] * self.factors
        return np.concatenate([spectrum[..., :1].real, waves.real, -waves.imag], axis=-1)

    def lift(self, theta: np.ndarray) -> np.ndarray:
        mean, cosines, sines = _cut(theta, 1, len(self.factors))
        spectrum = np.concatenate([mean, (cosines - 1j * sines) * self.factors], axis=-1)
        cycle = np.fft.ifft(spectrum, self.cycle, norm="forward").real
        return self.weights * cycle[..., np.arange(len(self.weights)) % self.cycle]


@dataclass(frozen=True, eq=False)
class Tensor(Embedding):
    """The product of one embedding per axis of a rectangle of the given ``shape``."""

    axes: tuple[Embedding, ...]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return int(np.prod([axis.size for axis in self.axes]))

    @property
    def null(self) -> np.ndarray:
        return reduce(np.logical_and.outer, [axis.null for axis in self.axes]).ravel()

    def embed(self, values: np.ndarray) -> np.ndarray:
        return _along_axes([axis.embed for axis in self.axes], values, self.shape)

    def lift(self, theta: np.ndarray) -> np.ndarray:
        return _along_axes([axis.lift for axis in self.axes], theta, tuple(axis.size for axis in self.axes))


def _along_axes(
    maps: list[Callable[[np.ndarray], np.ndarray]], flat: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    values = flat.reshape(*flat.shape[:-1], *shape)
    for apply in reversed(maps):
        lines = apply(values.reshape(-1, values.shape[-1]))
        values = np.moveaxis(lines.reshape(*values.shape[:-1], lines.shape[-1]), -1, -len(shape))
    return values.reshape(*flat.shape[:-1], int(np.prod(values.shape[-len(shape) :])))


def product(axes: list[Embedding], shape: tuple[int, ...]) -> Embedding:
    """Return the embedding of a grid from those of its axes."""
    return axes[0] if len(axes) == 1 else Tensor(tuple(axes), shape)


@dataclass(frozen=True, eq=False)
class Joint(Embedding):
    """The terms' embeddings side by side, with each coordinate times its entry of ``scales``.

    It acts on whole rows, and passes over their first ``skipped`` columns.
    """

    terms: tuple[Embedding, ...]
    widths: tuple[int, ...]
    skipped: int
    scales: np.ndarray

    @property
    def size(self) -> int:
        return len(self.scales)

    @property
    def null(self) -> np.ndarray:
        return np.concatenate([term.null for term in self.terms])

    def split(self, theta: np.ndarray) -> list[np.ndarray]:
        """Return each term's coordinates."""
        return _cut(theta, *(term.size for term in self.terms[:-1]))

    def embed(self, values: np.ndarray) -> np.ndarray:
        blocks = _cut(values, self.skipped, *self.widths[:-1])[1:]
        parts = [term.embed(block) for term, block in zip(self.terms, blocks, strict=True)]
        z = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        z *= self.scales
        return z

    def lift(self, theta: np.ndarray) -> np.ndarray:
        parts = [
            term.lift(part) for term, part in zip(self.terms, self.split(theta * self.scales), strict=True)
        ]
        return np.concatenate([np.zeros((*theta.shape[:-1], self.skipped)), *parts], axis=-1)
