"""Simulated functional regressions whose true slope, and so the error of any estimate, is known."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fdakacz.curves.grid import trapezoid_weights

SlopeLike: TypeAlias = Callable[..., ArrayLike] | ArrayLike

_TERMS = 50  # as in Hall and Horowitz (2007)
_SQUARE_TERMS = 16  # per axis: the finest then has eight pixels a period at 64 × 64
_NOISY_ROWS = 1024  # noise is added to this many curves at a time, so that it needs no second copy of X


@dataclass(frozen=True, eq=False)
class Design:
    """The model y = ∫Xβ + σε, with curves X = Σ Z_k c_k and Z_k uniform on [−√3, √3].

    Integrals are trapezoid sums on the grid, and ε is standard normal.

    Attributes
    ----------
    grid : ndarray of shape (p,), or a tuple of two axes
    slope : ndarray of the grid's shape
        The true β.
    components : ndarray of shape (terms, p) or (terms, p₁, p₂)
        The c_k.
    sigma : float
        The standard deviation of the response's noise.
    curve_noise : float
        The standard deviation of white noise on each recorded point. The response does not see it.

    Examples
    --------
    >>> design = hall_horowitz(nu=2.0)
    >>> X, y = design.sample(200)
    >>> X.shape, design.excess_risk(design.slope)
    ((200, 101), 0.0)
    >>> round(design.estimation_error(lambda t: 0 * t), 2)
    17.32
    """

    grid: np.ndarray | tuple[np.ndarray, ...] = field(repr=False)
    slope: np.ndarray = field(repr=False)
    components: np.ndarray = field(repr=False)
    sigma: float
    curve_noise: float = 0.0

    def __post_init__(self) -> None:
        for name, value in {"sigma": self.sigma, "curve_noise": self.curve_noise}.items():
            if not 0 <= value < np.inf:
                raise ValueError(f"{name} is {value} but must be a standard deviation: finite, not negative")

    @property
    def _axes(self) -> tuple[np.ndarray, ...]:
        return self.grid if isinstance(self.grid, tuple) else (self.grid,)

    @cached_property
    def weights(self) -> np.ndarray:
        """The trapezoid weights, in the grid's shape."""
        return reduce(np.multiply.outer, [trapezoid_weights(axis) for axis in self._axes])

    def sample(
        self, n: int, random_state: int | np.random.Generator | None = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw ``n`` recorded curves, of shape ``(n, *slope.shape)``, and their responses."""
        generator = np.random.default_rng(random_state)
        scores = generator.uniform(-np.sqrt(3), np.sqrt(3), (n, len(self.components)))
        y = scores @ self._integrals(self.slope) + self.sigma * generator.standard_normal(n)
        X = np.tensordot(scores, self.components, axes=1)
        if self.curve_noise:
            for curves in np.split(X, range(_NOISY_ROWS, n, _NOISY_ROWS)):
                curves += generator.normal(0, self.curve_noise, curves.shape)
        return X, y

    def excess_risk(self, slope: SlopeLike) -> float:
        """Return E(y − ∫Xb)² − σ² on a fresh recorded curve, exactly, for a slope b or its values.

        Noise on the curves passes through b, so with it even the true slope has some excess risk.
        """
        values = self._on_grid(slope)
        bias = np.sum(self._integrals(values - self.slope) ** 2)
        return float(bias + self.curve_noise**2 * np.sum((self.weights * values) ** 2))

    def estimation_error(self, slope: SlopeLike) -> float:
        """Return ∫(b − β)², for a slope b or its values on the grid."""
        return float(np.sum(self.weights * (self._on_grid(slope) - self.slope) ** 2))

    def _integrals(self, values: np.ndarray) -> np.ndarray:
        return np.tensordot(self.components, self.weights * values, axes=values.ndim)

    def _on_grid(self, slope: SlopeLike) -> np.ndarray:
        if callable(slope):
            slope = np.broadcast_to(slope(*np.ix_(*self._axes)), self.slope.shape)
        values = np.asarray(slope, dtype=float)
        if values.shape != self.slope.shape:
            raise ValueError(
                f"slope has shape {values.shape} but the grid has {self.slope.shape}; "
                "pass its values on the grid, or a function"
            )
        return values


def hall_horowitz(nu: float = 2.0, sigma: float = 0.5, points: int = 101, curve_noise: float = 0.0) -> Design:
    """The design of Hall and Horowitz (2007), as Yuan and Cai (2010) use it.

    With φ₁ = 1, φ_{k+1} = √2 cos(kπt) and 50 terms on ``points`` even points of [0, 1],
    β = Σ 4(−1)^(k+1) k⁻² φ_k and c_k = (−1)^(k+1) k^(−ν/2) φ_k. A larger ``nu`` gives smoother curves.
    """
    grid, k, basis = _cosines(points, _TERMS)
    signed = (-1.0) ** (k + 1) * basis
    return Design(grid, np.sum(4 * signed / k**2, axis=0), k ** (-nu / 2) * signed, sigma, curve_noise)


def misaligned(
    nu: float = 2.0, sigma: float = 0.5, points: int = 101, curve_noise: float = 0.0, peak: int = 10
) -> Design:
    """The slope of :func:`hall_horowitz`, on curves whose leading components hardly see it.

    The variance of φ_k is ``(|k − peak| + 1)^(−ν)``, after Cai and Yuan (2012). Regression on the first few
    principal components does badly here.
    """
    if not 1 <= peak <= _TERMS:
        raise ValueError(f"peak is {peak} but must number one of the terms, from 1 to {_TERMS}")
    design = hall_horowitz(0.0, sigma, points, curve_noise)
    distances = np.abs(np.arange(1.0, _TERMS + 1) - peak)[:, None]
    return replace(design, components=(distances + 1) ** (-nu / 2) * design.components)


def bump(nu: float = 2.0, sigma: float = 0.5, points: int = 101, curve_noise: float = 0.0) -> Design:
    """The curves of :func:`hall_horowitz`, with a slope that vanishes on most of the domain.

    β = 8(g₀.₃ − g₀.₇), where g_m is a Gaussian bump at m, of height 1 and standard deviation 0.03.
    """
    design = hall_horowitz(nu, sigma, points, curve_noise)
    t = np.asarray(design.grid)
    return replace(design, slope=8 * (_gaussian(t, 0.3, 0.03) - _gaussian(t, 0.7, 0.03)))


def square(nu: float = 2.0, sigma: float = 0.5, points: int = 64, curve_noise: float = 0.0) -> Design:
    """Images of ``points`` × ``points`` pixels on the unit square.

    The components are (jk)^(−ν/2) φ_j(s) φ_k(t) for j, k ≤ 16. The slope is a Gaussian hill of height 16
    and standard deviation 0.15 at (0.3, 0.6), less a hollow of depth 16 and deviation 0.1 at (0.7, 0.25):
    neither separable nor symmetric.
    """
    axis, k, basis = _cosines(points, _SQUARE_TERMS)
    scaled = k ** (-nu / 2) * basis
    components = np.einsum("js,kt->jkst", scaled, scaled).reshape(-1, points, points)
    hill = np.outer(_gaussian(axis, 0.3, 0.15), _gaussian(axis, 0.6, 0.15))
    hollow = np.outer(_gaussian(axis, 0.7, 0.1), _gaussian(axis, 0.25, 0.1))
    return Design((axis, axis), 16 * (hill - hollow), components, sigma, curve_noise)


def _cosines(points: int, terms: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the grid, the terms' numbers as a column, and φ_k on the grid."""
    if not isinstance(points, Integral) or points < 2:
        raise ValueError(f"points is {points!r} but a grid needs a whole number of them, at least 2")
    grid, k = np.linspace(0, 1, points), np.arange(1.0, terms + 1)[:, None]
    return grid, k, np.where(k == 1, 1, np.sqrt(2) * np.cos((k - 1) * np.pi * grid))


def _gaussian(t: np.ndarray, centre: float, deviation: float) -> np.ndarray:
    return np.exp(-0.5 * ((t - centre) / deviation) ** 2)
