"""The operator L = E[φ⊗φ] of the unit rows φ = a/‖a‖, which governs the iteration's speed."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from fdakacz.arrays.linalg import svd
from fdakacz.solvers.systems import finite_vector

# A vector lies in the range when less than this fraction of it is outside: the rounding of a projection.
_OUTSIDE = np.sqrt(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Operator:
    """L, by its positive eigenvalues in decreasing order and their eigenvectors, which are columns.

    Get it from `row_operator`, `curve_operator`, `design_operator` or `RandomSystem.operator`.
    """

    eigenvalues: np.ndarray = field(repr=False)
    eigenvectors: np.ndarray = field(repr=False)

    @classmethod
    def of(cls, directions: np.ndarray, probabilities: np.ndarray) -> "Operator":
        """Diagonalize Σ π_i φ_i φ_iᵀ without forming it, which would lose the small eigenvalues."""
        _, singular, vectors = svd(np.sqrt(probabilities)[:, None] * directions)
        kept = singular > singular[0] * max(directions.shape) * np.finfo(float).eps
        return cls(singular[kept] ** 2, vectors[kept].T)

    @property
    def rank(self) -> int:
        """The dimension of the rows' span."""
        return len(self.eigenvalues)

    def trace(self, power: float = 1.0) -> float:
        """Return Tr L^power, which is 1 at the power 1 and the rank at the power 0."""
        return float(np.sum(self.eigenvalues**power))

    def outside(self, vector: ArrayLike) -> float:
        """Return the norm of the part of a vector that no row sees."""
        values = self._checked(vector)
        norm = np.linalg.norm(values - self.eigenvectors @ (values @ self.eigenvectors))
        return float(norm) if norm > _OUTSIDE * np.linalg.norm(values) else 0.0

    def source_norm(self, vector: ArrayLike, power: float) -> float:
        """Return ‖L^(−power) vector‖. At a positive power it is infinite outside the range of L."""
        values = self._checked(vector)
        if not 0 <= power < np.inf:
            raise ValueError(f"power is {power} but must be the s ≥ 0 of ‖L^(−s)x‖")
        if power == 0:
            return float(np.linalg.norm(values))
        if self.outside(values):
            return np.inf
        return float(np.linalg.norm(values @ self.eigenvectors / self.eigenvalues**power))

    def _checked(self, vector: ArrayLike) -> np.ndarray:
        return finite_vector("the vector", vector, len(self.eigenvectors), "columns")
