"""Penalized least squares, ‖y − Zθ‖² + a‖θ‖², for every penalty a from one factorization."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdakacz.arrays.linalg import truncated_svd

# Singular values below this share of the matrix's norm are rounding error.
_ROUNDING = 1e-13
# The search runs from where the weakest direction is fitted to 8 digits to where the strongest is not
# fitted at all, in steps that are fine beside the width of the likelihood.
_BELOW, _ABOVE, _PER_DECADE = 1e-8, 1e4, 5
# With more unknowns than rows every criterion can run to interpolation, so this share of the degrees of
# freedom, and at least one, must stay with the residual.
_RESIDUAL_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Path:
    """The problem in the singular vectors of Z = USVᵀ. Each penalty costs O(rank).

    Attributes
    ----------
    singular : ndarray of shape (k,)
    directions : ndarray of shape (k, d)
        Vᵀ.
    projections : ndarray of shape (k,)
        u = Uᵀy.
    residual : float
        ‖y‖² − ‖u‖².
    dof : float
        The number of rows less that of the unpenalized columns, which are already projected out.

    Examples
    --------
    >>> (path,) = Path.each(np.array([[2.0], [0.0]]), np.array([[4.0], [1.0]]), dof=2)
    >>> path.solve(4.0)
    array([1.])
    """

    singular: np.ndarray
    directions: np.ndarray
    projections: np.ndarray
    residual: float
    dof: float

    @classmethod
    def each(cls, Z: np.ndarray, targets: np.ndarray, dof: float, norm: float = 0.0) -> list["Path"]:
        """Return a path per column of ``targets``. ``norm`` is that of Z before any projection."""
        left, singular, directions = truncated_svd(Z, _ROUNDING * max(norm, float(np.linalg.norm(Z))))
        projections = left.T @ targets
        residuals = np.sum((targets - left @ projections) ** 2, axis=0)
        # The floor keeps logarithms finite when the fit is exact.
        residuals += _ROUNDING**2 * np.sum(targets**2, axis=0) + np.finfo(float).tiny
        return [
            cls(singular, directions, u, float(r), dof) for u, r in zip(projections.T, residuals, strict=True)
        ]

    @cached_property
    def penalties(self) -> np.ndarray:
        """The penalties worth searching, from the largest down."""
        if not len(self.singular):
            return np.ones(1)
        largest, smallest = _ABOVE * self.singular[0] ** 2, _BELOW * self.singular[-1] ** 2
        penalties = largest * 10 ** -np.arange(0, np.log10(largest / smallest), 1 / _PER_DECADE)
        allowed = self._residual_dof(self.shrinkage(penalties)) >= max(1, _RESIDUAL_SHARE * self.dof)
        return penalties[: max(1, np.count_nonzero(allowed))]

    def shrinkage(self, penalties: np.ndarray) -> np.ndarray:
        """Return a/(s² + a), the share of each projection that stays in the residual: (penalties, k)."""
        return penalties[:, None] / (self.singular**2 + penalties[:, None])

    def solve(self, penalty: float) -> np.ndarray:
        """Return the minimizer θ."""
        return (self.singular * self.projections / (self.singular**2 + penalty)) @ self.directions

    def reml(self, penalties: np.ndarray) -> np.ndarray:
        """Return −2 log of the marginal likelihood, with the noise level profiled out."""
        shrinkage = self.shrinkage(penalties)
        return self.dof * np.log(self.residual + shrinkage @ self.projections**2) - np.log(shrinkage).sum(
            axis=1
        )

    def gcv(self, penalties: np.ndarray) -> np.ndarray:
        """Return the residual sum of squares over the square of its degrees of freedom."""
        shrinkage = self.shrinkage(penalties)
        return (self.residual + shrinkage**2 @ self.projections**2) / self._residual_dof(shrinkage) ** 2

    @cached_property
    def posterior(self) -> tuple[np.ndarray, float]:
        """The probability of each of ``penalties``, and the log marginal likelihood averaged over them.

        The prior is Jeffreys', which has no constants and fades where the penalty stops mattering.
        """
        fitted = 1 - self.shrinkage(self.penalties)
        information = np.sum(fitted**2, axis=1) - np.sum(fitted, axis=1) ** 2 / self.dof
        prior = np.sqrt(np.maximum(information, 0)) + np.finfo(float).eps
        scores = self.reml(self.penalties)
        mass = prior / prior.sum() * np.exp((scores.min() - scores) / 2)
        return mass / mass.sum(), float(np.log(mass.sum()) - scores.min() / 2)

    @property
    def typical_penalty(self) -> float:
        """The geometric mean of the penalty under its posterior."""
        return float(np.exp(self.posterior[0] @ np.log(self.penalties)))

    def _residual_dof(self, shrinkage: np.ndarray) -> np.ndarray:
        # Summing the shrinkage, not its complement, keeps this accurate as it tends to zero.
        return self.dof - len(self.singular) + shrinkage.sum(axis=1)
