"""Penalized empirical risk, its dual, and the gap between them.

With shares sᵢ that sum to 1, the primal is P(w) = Σ sᵢ ℓ(zᵢ·w, yᵢ) + λ‖w‖²/2. The dual is
D(α) = −Σ sᵢ ℓ*(αᵢ) − λ‖w(α)‖²/2, with w(α) = −Σ sᵢ αᵢ zᵢ/λ. For any w and α, P(w) − min P ≤ P(w) − D(α).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from fdakacz.sketching.checks import Matrix, as_matrix, as_vector, require_choice

from . import losses
from .solution import Solution
from .stored_rows import row_norms


@dataclass(frozen=True, eq=False)
class Risk:
    """A checked problem. ``offsets`` are added to the margins; ``threshold`` is the losses' τ."""

    rows: Matrix
    targets: np.ndarray
    shares: np.ndarray
    loss: int
    penalty: float
    offsets: np.ndarray
    threshold: float = 0.0

    @cached_property
    def storage(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """The rows as :mod:`.stored_rows` takes them: entries, columns and starts."""
        if scipy.sparse.issparse(self.rows):
            # Unsigned indices spare each access a test for counting from the end.
            columns = self.rows.indices.view(f"u{self.rows.indices.itemsize}")
            return self.rows.data, columns, self.rows.indptr.astype(np.int64)
        return self.rows.ravel(), None, np.arange(len(self.rows) + 1) * self.rows.shape[1]

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """‖zᵢ‖² for every row."""
        return row_norms(self.storage[0], self.storage[2])

    def __sizeof__(self) -> int:
        """Tell Dask what moving the rows would cost, so that it brings tasks to them."""
        return sum(part.nbytes for part in self.storage if part is not None)

    def margins(self, x: np.ndarray) -> np.ndarray:
        """Return Zw, with the offsets."""
        return self.rows @ x + self.offsets

    def recover(self, dual: np.ndarray) -> np.ndarray:
        """Return w(α)."""
        return (self.shares * dual / -self.penalty) @ self.rows

    def row_terms(self, x: np.ndarray, dual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's part of the objective, and of the gap: sᵢ(ℓ(mᵢ) + ℓ*(αᵢ) − αᵢmᵢ)."""
        margins = self.margins(x)
        values = losses.values(self.loss, margins, self.targets, self.threshold)
        gaps = values + losses.conjugates(self.loss, dual, self.targets, self.threshold) - dual * margins
        return self.shares * values, self.shares * np.maximum(gaps, 0)

    def certify(self, x: np.ndarray, dual: np.ndarray) -> tuple[float, float]:
        """Return P(w) and P(w) − D(α), the latter as a sum of non-negative terms."""
        values, gaps = self.row_terms(x, dual)
        apart = x - self.recover(dual)
        return values.sum() + self.penalty * (x @ x) / 2, gaps.sum() + self.penalty * (apart @ apart) / 2

    def warm_start(self, start: Solution | None) -> tuple[np.ndarray, np.ndarray]:
        """Return copies of an earlier solution's w and α, or zeros."""
        count, dimension = self.rows.shape
        if start is None:
            return np.zeros(dimension), np.zeros(count)
        dual = np.zeros(count) if start.dual is None else as_vector(start.dual, count, "start.dual")
        return as_vector(start.x, dimension, "start.x"), losses.feasible(self.loss, dual, self.targets)


def checked_risk(rows: Matrix, targets: Any, loss: str, penalty: float, weights: Any) -> Risk:
    """Check a caller's arguments and return their problem."""
    rows = as_matrix(rows, "rows")
    count = rows.shape[0]
    targets = as_vector(targets, count, "targets")
    require_choice(loss, losses.LOSSES, "loss")
    if loss != "squared" and (wrong := targets[np.abs(targets) != 1]).size:
        raise ValueError(
            f"targets hold {wrong[0]:g}, but the {loss} loss needs labels; code them as -1 and 1"
        )
    if not 0 < penalty < np.inf:
        raise ValueError(f"penalty is {penalty}; pass a finite number above 0")
    shares = as_shares(weights, count)
    return Risk(rows, targets, shares, losses.LOSSES.index(loss), float(penalty), np.zeros(count))


def checked_weights(weights: Any, count: int) -> np.ndarray:
    """Return sample weights, by default ones."""
    weights = np.ones(count) if weights is None else as_vector(weights, count, "weights")
    if weights.min() < 0:
        raise ValueError(f"the least weight is {weights.min():g}; pass none below 0")
    return weights


def as_shares(weights: Any, count: int) -> np.ndarray:
    """Return sample weights scaled to sum to 1."""
    weights = checked_weights(weights, count)
    if not weights.any():
        raise ValueError("all the weights are zero; give some row a weight above 0")
    return weights / weights.sum()


class Progress:
    """The checkpoints of a solver that stops once the gap is at most ``tolerance`` times the objective."""

    def __init__(self, tolerance: float) -> None:
        if not tolerance >= 0:
            raise ValueError(f"tolerance is {tolerance}; pass a share of the objective, such as 1e-6")
        self.tolerance = tolerance
        self.steps = 0
        self.converged = False
        self.checkpoints: list[tuple[int, float, float]] = []

    def record(self, objective: float, gap: float) -> bool:
        """Add a checkpoint, and say whether the tolerance is met."""
        self.checkpoints.append((self.steps, objective, gap))
        self.converged = bool(gap <= self.tolerance * objective)
        return self.converged

    def solution(self, x: np.ndarray, dual: np.ndarray | None, effort: str) -> Solution:
        """Return the solution at the last checkpoint. ``effort`` is a phrase such as "pass 3"."""
        _, objective, gap = self.checkpoints[-1]
        verdict = "within" if self.converged else "above"
        reason = f"after {effort} the duality gap is {gap / (objective or 1):.1e} of the objective"
        history = dict(zip(("steps", "objective", "gap"), np.array(self.checkpoints).T, strict=True))
        return Solution(
            x, self.steps, self.converged, f"{reason}, {verdict} tolerance", history, dual, float(gap)
        )
