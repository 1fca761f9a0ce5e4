"""Step rules: the relaxation η_k of the Kaczmarz iteration's k-th update."""

from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np


@dataclass(frozen=True)
class Decaying:
    """The steps η_k = first · k^(−power).

    They tend to zero and their sum diverges, which is what convergence on noisy rows takes (Lin and
    Zhou, 2015).

    Examples
    --------
    >>> step_sizes(Decaying(1.0, 0.5), np.array([1, 4, 16]), horizon=16)
    array([1.  , 0.5 , 0.25])
    """

    first: float = 1.0
    power: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.first < np.inf:
            raise ValueError(f"first is {self.first} but must be positive; try 1")
        if not 0 < self.power <= 1:
            raise ValueError(f"power is {self.power} but must lie in (0, 1]; pass a number for a fixed step")


@dataclass(frozen=True)
class FiniteHorizon:
    """The constant step η = T^(−power) for a run of T updates (Guo, Lin and Zhou, 2016).

    With noise, the mean squared error after T updates is O(T^(−rate)).

    Parameters
    ----------
    source : float
        An s₁ > 0 with ‖L^(−s₁)x‖ < ∞, where x is the solution and L the covariance of the unit rows.
    capacity : float
        An s* in (0, 1) with Tr L^s* < ∞.

    Examples
    --------
    >>> rule = FiniteHorizon(source=0.5, capacity=0.5)
    >>> rule.power, rule.rate
    (0.6, 0.4)
    """

    source: float
    capacity: float

    def __post_init__(self) -> None:
        if not 0 < self.source < np.inf:
            raise ValueError(f"source is {self.source} but the rule needs a positive exponent; try 0.5")
        if not 0 < self.capacity < 1:
            raise ValueError(f"capacity is {self.capacity} but the rule needs it in (0, 1); try 0.5")

    @property
    def _denominator(self) -> float:
        # The theorem's two cases, s₁ + s* ≥ 1 and s₁ + s* < 1, in one expression.
        return 1 + self.source + max(1, self.source + self.capacity)

    @property
    def power(self) -> float:
        """(2s₁ + s*)/(1 + 2s₁ + s*) if s₁ + s* ≥ 1, and (1 + s₁)/(2 + s₁) otherwise."""
        return (self._denominator - 1) / self._denominator

    @property
    def rate(self) -> float:
        """2s₁/(1 + 2s₁ + s*) if s₁ + s* ≥ 1, and 2s₁/(2 + s₁) otherwise."""
        return 2 * self.source / self._denominator


Step: TypeAlias = float | Decaying | FiniteHorizon


def step_sizes(step: Step, counts: np.ndarray, horizon: int) -> np.ndarray:
    """Return η_k for the updates numbered ``counts``, from 1, in a run of ``horizon`` updates."""
    if isinstance(step, Decaying):
        return step.first * np.power(counts, -step.power, dtype=float)
    if isinstance(step, FiniteHorizon):
        return np.full(len(counts), max(horizon, 1) ** -step.power)
    if not isinstance(step, Real):
        raise TypeError(f"step is {step!r} but must be a number, Decaying(...) or FiniteHorizon(...)")
    return np.full(len(counts), step, dtype=float)
