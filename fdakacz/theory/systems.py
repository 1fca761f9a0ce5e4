"""The model that the theorems speak of: rows drawn independently, with fresh noise at every draw."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from fdakacz.arrays.namespace import to_host
from fdakacz.solvers.orders import Order, odds
from fdakacz.solvers.systems import System, finite_vector
from fdakacz.theory.operators import Operator


@dataclass(frozen=True, eq=False)
class RandomSystem:
    """Each step draws row a_i with probability π_i and observes ⟨a_i, x⟩ + σε, with ε standard normal.

    Build one with :func:`random_system`.
    """

    A: np.ndarray = field(repr=False)
    probabilities: np.ndarray = field(repr=False)
    x: np.ndarray = field(repr=False)
    sigma: float

    @cached_property
    def norms(self) -> np.ndarray:
        """The rows' squared norms."""
        return np.vecdot(self.A, self.A)

    @cached_property
    def directions(self) -> np.ndarray:
        """The unit rows φ_i."""
        return self.A / np.sqrt(self.norms)[:, None]

    @cached_property
    def operator(self) -> Operator:
        """L = Σ π_i φ_i φ_iᵀ."""
        return Operator.of(self.directions, self.probabilities)

    @property
    def unit_variance(self) -> float:
        """E[σ²/‖a‖²], the variance of a unit row's noise. The bounds call it σ²."""
        return float(self.sigma**2 * np.sum(self.probabilities / self.norms))


def random_system(A: Any, x: ArrayLike, *, sigma: float = 0.0, order: Order = "uniform") -> RandomSystem:
    """Describe Kaczmarz's iteration, from zero, on independent draws of the rows of ``A``.

    Parameters
    ----------
    A : array or SciPy sparse matrix of shape (n, d)
        It is stored dense. Rows that are zero or never drawn are left out.
    x : array of shape (d,)
        The true solution.
    sigma : float
        The standard deviation of the noise on ⟨a, x⟩.
    order : {"uniform", "norm"} or array of shape (n,)
        The rows' probabilities: equal, in proportion to ‖a‖², or in proportion to the array.

    Examples
    --------
    >>> system = random_system([[2.0, 0.0], [0.0, 1.0]], [1.0, 1.0], order="norm")
    >>> system.operator.eigenvalues
    array([0.8, 0.2])
    """
    if not 0 <= sigma < np.inf:
        raise ValueError(f"sigma is {sigma} but must be a standard deviation: finite, not negative")
    rows, probabilities = _distribution(A, order)
    return RandomSystem(rows, probabilities, finite_vector("x", x, rows.shape[1], "columns"), float(sigma))


def row_operator(A: Any, order: Order = "uniform") -> Operator:
    """Return L for rows of ``A``, of shape (n, d), drawn as in :func:`random_system`. It costs one SVD.

    Examples
    --------
    >>> operator = row_operator(np.eye(4))
    >>> operator.trace(0.5), operator.source_norm([1, 0, 0, 0], 0.5)
    (2.0, 2.0)
    """
    rows, probabilities = _distribution(A, order)
    return RandomSystem(rows, probabilities, np.zeros(rows.shape[1]), 0.0).operator


def one_point_example(direction: ArrayLike, x: ArrayLike) -> RandomSystem:
    """Return the system whose rows are all ±``direction``.

    The iterates reach ``x`` only if it is parallel to that direction, yet the error along the direction
    always vanishes: weak convergence asks less than convergence in norm.
    """
    return random_system(np.outer([1, -1], np.asarray(direction)), x)


def divergence_example(dimension: int, sigma: float = 1.0) -> RandomSystem:
    """Return the system whose i-th row is the i-th basis vector, drawn with probability ∝ i⁻²; x_i = i⁻².

    Under a constant step every coordinate ends with the variance ησ²/(2 − η). So the plateau of E‖e‖²
    grows in proportion to the dimension, and in infinite dimension the error diverges, although its
    component along any fixed vector stays bounded.
    """
    if dimension < 1:
        raise ValueError(f"dimension is {dimension} but must be at least 1")
    decay = np.arange(1.0, dimension + 1) ** -2
    return random_system(np.eye(dimension), decay, sigma=sigma, order=decay)


def _distribution(A: Any, order: Order) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that can be drawn, and their probabilities."""
    rows = A.toarray() if scipy.sparse.issparse(A) else to_host(A)
    system = System.of(rows.astype(np.result_type(rows, float)), np.zeros(rows.shape[:1]))
    chances = odds(order, system.norms)
    if chances is None:
        raise ValueError(
            f"order is {order!r} but the theory needs independent draws; "
            "pass 'uniform', 'norm' or probabilities"
        )
    drawn = (chances > 0) & (system.norms > 0)
    if not drawn.any():
        raise ValueError("every row of A is zero or never drawn, so there is no iteration to describe")
    return system.A[drawn], chances[drawn] / chances[drawn].sum()
