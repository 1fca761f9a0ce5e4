"""What one update of the Kaczmarz iteration does with its rows."""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar, TypeAlias

import numpy as np
import scipy.sparse
from array_api_compat import array_namespace, device

from fdakacz.arrays.namespace import Array, like
from fdakacz.solvers.sweeps import sweep
from fdakacz.solvers.systems import System


class _Checked:
    def __post_init__(self: "Update") -> None:  # type: ignore[misc]
        if not isinstance(self.size, Integral) or self.size < 1:
            raise ValueError(f"size is {self.size!r} but must be a whole number of rows, at least 1")
        if not 0 <= self.damping < np.inf:
            raise ValueError(f"damping is {self.damping} but must be finite and not negative; try 1")


@dataclass(frozen=True)
class Row(_Checked):
    """Project onto one row: x ← x + η (y − ⟨a, x⟩) a/(‖a‖² + damping · mean‖a‖²).

    Dividing by ‖a‖² alone magnifies the noise of short rows; a damping of 1 cures that. An update costs
    O(d), in compiled code.
    """

    damping: float = 0.0
    size: ClassVar[int] = 1


@dataclass(frozen=True)
class Block(_Checked):
    """Project onto ``size`` rows B at once: x ← x + η Bᵀ(BBᵀ + damping · mean‖a‖² I)⁻¹(y − Bx).

    Rows that are nearly parallel slow single projections, but not a block that holds them. On noisy data
    it needs some damping. An update costs O(size² d + size³).
    """

    size: int
    damping: float = 0.0

    def coefficients(self, rows: Array, residual: Array, denominators: Array) -> Array:
        """Return the combination of the rows that a full step adds to x."""
        xp = array_namespace(residual)
        gram = rows @ rows.T
        if scipy.sparse.issparse(gram):
            gram = gram.toarray()
        # A block may repeat a row. Half the digits go to keeping the solve regular, and half to the step.
        diagonal = denominators * (1 + float(xp.finfo(residual.dtype).eps) ** 0.5)
        identity = xp.eye(rows.shape[0], dtype=xp.bool, device=device(residual))
        return xp.linalg.solve(xp.where(identity, diagonal, gram), residual)


@dataclass(frozen=True)
class MiniBatch(_Checked):
    """Take the mean of the :class:`Row` steps of ``size`` rows, all from the same x.

    An update is two matrix-vector products, O(size · d), on the device that holds the rows. The mean is a
    short step, so η may exceed 2: independent draws converge for η < 2·size/(1 + (size − 1)‖L‖), where L
    is the covariance of the unit rows.
    """

    size: int
    damping: float = 0.0

    def coefficients(self, rows: Array, residual: Array, denominators: Array) -> Array:
        """Return the combination of the rows that a full step adds to x."""
        return residual / (self.size * denominators)


Update: TypeAlias = Row | Block | MiniBatch


class Iterate:
    """The iterate ``x``, the ``dual`` variable that takes the steps, and the running ``mean`` of ``x``."""

    def __init__(
        self, system: System, update: Update, denominators: Array, start: np.ndarray, sparsity: float
    ) -> None:
        self._system, self._update, self._sparsity = system, update, float(sparsity)
        self._denominators = array_namespace(system.y).astype(denominators, system.y.dtype, copy=False)
        self.x, self.mean = like(start.copy(), system.y), like(start.copy(), system.y)
        self.dual = like(start + sparsity * np.sign(start), system.y) if sparsity else self.x

    def advance(self, rows: Array, sizes: np.ndarray, shares: np.ndarray) -> None:
        """Make one update for each step size, on consecutive groups of ``rows``."""
        system, update, sparsity = self._system, self._update, self._sparsity
        if isinstance(update, Row):
            lengths = sizes / self._denominators[rows]
            dual = self.dual if sparsity else None
            sweep(system.A, system.y, self.x, self.mean, rows, lengths, shares, dual, sparsity)
            return
        xp = array_namespace(self.x)
        targets, denominators = xp.take(system.y, rows), xp.take(self._denominators, rows)
        for k, (size, share) in enumerate(zip(sizes.tolist(), shares.tolist(), strict=True)):
            group = slice(k * update.size, min((k + 1) * update.size, rows.shape[0]))
            A = system.take(rows[group])
            coefficients = update.coefficients(A, targets[group] - A @ self.x, denominators[group])
            self.dual = self.dual + (size * coefficients) @ A
            self.x = self.dual - xp.clip(self.dual, -sparsity, sparsity) if sparsity else self.dual
            self.mean = self.x if share == 1 else self.mean + share * (self.x - self.mean)
