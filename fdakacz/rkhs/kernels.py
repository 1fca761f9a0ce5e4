"""Reproducing kernels. Each lives on the domain mapped to [0, 1], so that the axis's units do not matter."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from fdakacz.curves.grid import Grid, trapezoid_weights
from fdakacz.rkhs.embedding import Antiderivative, Dense, Diagonal, Embedding, Fourier, product

# A general kernel is factored exactly up to this many points, and from as many landmarks on larger grids.
_LANDMARKS = 1000
# Eigenvalues below this share of the largest are rounding error.
_ROUNDING = 1e-14


class Kernel(ABC):
    """A positive semidefinite kernel on [0, 1]."""

    @abstractmethod
    def embedding(self, points: np.ndarray) -> Embedding:
        """Return the embedding of curves that are observed at increasing points from 0 to 1."""


KernelLike: TypeAlias = Kernel | Callable[[np.ndarray, np.ndarray], np.ndarray] | tuple[Any, ...]


@dataclass(frozen=True)
class Sobolev(Kernel):
    """The kernel of the seminorm ∫(β⁽ᵐ⁾)², for an order m of 0, 1 or 2. It embeds a curve in O(p).

    The polynomials of degree below m join it with unit variance. For order 2 it is Yuan and Cai's kernel,
    ``1 + B₁(s)B₁(t) + B₂(s)B₂(t)/4 − B₄(|s − t|)/24`` in Bernoulli polynomials. Order 0 is the L² norm.

    Examples
    --------
    >>> t = np.linspace(0, 1, 1001)
    >>> z = Sobolev(1).embedding(t).embed(np.sqrt(2) * np.cos(np.pi * t))
    >>> round(float(z @ z * np.pi**2), 4)  # this cosine is an eigenfunction, with eigenvalue 1/π²
    1.0
    """

    order: int = 2

    def __post_init__(self) -> None:
        if self.order not in (0, 1, 2):
            raise ValueError(f"order is {self.order!r} but must be 0, 1 or 2; Gaussian() is smoother")

    def embedding(self, points: np.ndarray) -> Embedding:
        if self.order == 0:
            return Diagonal(np.sqrt(trapezoid_weights(points)))
        return Antiderivative(points, int(self.order))


@dataclass(frozen=True)
class Periodic(Kernel):
    """The kernel of ∫(β⁽ᵐ⁾)² on periodic functions: 1 + Σ 2 cos(2πk(s − t)/period)/(2πk)^2m.

    It embeds a curve in O(p log p) if the points are even and a period is a whole number of steps.

    Parameters
    ----------
    order : int
        m, at least 1.
    period : float
        In lengths of the domain. By default the first and last points are one period apart; for days
        1 to 365 of a year it is 365/364.

    Examples
    --------
    >>> Periodic(2).embedding(np.linspace(0, 1, 25)).size
    25
    """

    order: int = 2
    period: float = 1.0

    def __post_init__(self) -> None:
        _require_positive(order=self.order, period=self.period)
        if self.period > 4:
            raise ValueError(
                f"period is {self.period} but counts lengths of the domain; for half-hours from 00:00 to "
                "23:30 of a day, pass 24 / 23.5"
            )

    def embedding(self, points: np.ndarray) -> Embedding:
        weights, cycle = trapezoid_weights(points), self.period * (len(points) - 1)
        even = np.allclose(np.diff(points), 1 / (len(points) - 1), rtol=1e-9, atol=0)
        fast = even and abs(cycle - round(cycle)) < 1e-9 * cycle
        frequencies = 2 * np.pi * np.arange(1, round(cycle if fast else min(cycle, _LANDMARKS)) // 2 + 1)
        factors = np.sqrt(2) / frequencies**self.order
        if fast:
            return Fourier(weights, round(cycle), factors)
        phases = np.outer(points / self.period, frequencies)
        basis = np.column_stack([np.ones(len(points)), factors * np.cos(phases), factors * np.sin(phases)])
        return Dense(weights[:, None] * basis, null_size=1)


@dataclass(frozen=True)
class Gaussian(Kernel):
    """The kernel exp(−(s − t)²/2ℓ²), with the ``length`` ℓ as a share of the domain.

    Examples
    --------
    >>> Gaussian(0.5)(0.0, 0.5).round(3)
    np.float64(0.607)
    """

    length: float = 0.1

    def __post_init__(self) -> None:
        _require_positive(length=self.length)

    def __call__(self, s: Any, t: Any) -> np.ndarray:
        return np.exp(-0.5 * (np.subtract(s, t) / self.length) ** 2)

    def embedding(self, points: np.ndarray) -> Embedding:
        return _factor(self, points)


@dataclass(frozen=True)
class Matern(Kernel):
    """The Matérn kernel of smoothness ``nu`` (0.5, 1.5 or 2.5), with a ``length`` as a share of the domain.

    Examples
    --------
    >>> Matern(0.5, nu=0.5)(0.0, 0.5).round(3)
    np.float64(0.368)
    """

    length: float = 0.1
    nu: float = 1.5

    def __post_init__(self) -> None:
        _require_positive(length=self.length)
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu is {self.nu!r} but must be 0.5, 1.5 or 2.5; Gaussian() is the limit beyond")

    def __call__(self, s: Any, t: Any) -> np.ndarray:
        r = np.sqrt(2 * self.nu) * np.abs(np.subtract(s, t)) / self.length
        return (1 + (self.nu > 1) * r + (self.nu > 2) * r**2 / 3) * np.exp(-r)

    def embedding(self, points: np.ndarray) -> Embedding:
        return _factor(self, points)


def embedding_on(grid: Grid, kernel: KernelLike) -> Embedding:
    """Return the embedding for a kernel, a function k(s, t) that broadcasts, or a tuple of one per axis."""
    kernels = kernel if isinstance(kernel, tuple) else (kernel,) * len(grid.axes)
    if len(kernels) != len(grid.axes) or not all(isinstance(k, Kernel) or callable(k) for k in kernels):
        raise TypeError(
            f"kernel is {kernel!r} but must be a kernel such as Sobolev(2), a function k(s, t), "
            "or for images a tuple of one per axis"
        )
    pairs = zip(kernels, grid.axes, strict=True)
    return product(
        [k.embedding(a.unit) if isinstance(k, Kernel) else _factor(k, a.unit) for k, a in pairs], grid.shape
    )


def _factor(kernel: Callable[[np.ndarray, np.ndarray], np.ndarray], points: np.ndarray) -> Dense:
    def table(s: np.ndarray, t: np.ndarray) -> np.ndarray:
        return np.broadcast_to(kernel(s[:, None], t[None, :]), (len(s), len(t))).astype(float)

    weights = trapezoid_weights(points)[:, None]
    if len(points) > _LANDMARKS:
        from fdakacz.sketching.nystrom import nystrom_factor

        return Dense(weights * nystrom_factor(table, points, _LANDMARKS, tolerance=_ROUNDING).factor)
    matrix = table(points, points)
    if np.isfinite(matrix).all() and np.allclose(matrix, matrix.T):
        eigenvalues, vectors = np.linalg.eigh(matrix)
        if eigenvalues[0] >= -1e-8 * eigenvalues[-1] and eigenvalues[-1] > 0:
            kept = eigenvalues > _ROUNDING * eigenvalues[-1]
            return Dense(weights * vectors[:, kept] * np.sqrt(eigenvalues[kept]))
    raise ValueError(
        "the kernel is not finite, symmetric and positive semidefinite on [0, 1]; pass a covariance"
    )


def _require_positive(**parameters: float) -> None:
    for name, value in parameters.items():
        if not isinstance(value, Real) or not 0 < float(value) < np.inf:
            raise ValueError(f"{name} is {value!r} but must be a positive number")
