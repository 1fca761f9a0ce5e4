"""Slopes of a given shape: bounded, monotone, convex or concave."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy.linalg

from fdakacz.curves.terms import Layout, Term
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.rows import Rows
from fdakacz.solvers.constraints import constrained_sgd
from fdakacz.solvers.solution import Solution

# Each name's order of derivative, with that derivative's lower and upper bounds.
_SHAPES = {
    "nonnegative": (0, 0.0, np.inf),
    "nonpositive": (0, -np.inf, 0.0),
    "increasing": (1, 0.0, np.inf),
    "decreasing": (1, -np.inf, 0.0),
    "convex": (2, 0.0, np.inf),
    "concave": (2, -np.inf, 0.0),
}
# The projection costs the cube of the number of points: here, up to a minute.
_MOST_POINTS = 2500


@dataclass(frozen=True, eq=False)
class Shape:
    """The inequalities ``normals`` @ c ≤ ``limits`` on the coefficients c of [1, x].

    ``box`` repeats those that bound single coefficients, as a row of lower and a row of upper bounds.
    """

    normals: np.ndarray
    limits: np.ndarray
    box: np.ndarray

    @classmethod
    def of(cls, constraint: Any, layout: Layout) -> "Shape":
        """Read the user's ``constraint``, which holds for every curve unless it is a dict of them by name."""
        names = [term.name for term in layout.terms]
        by_curve = constraint if isinstance(constraint, dict) else dict.fromkeys(names, constraint)
        if not by_curve or set(by_curve) - set(names):
            raise ValueError(f"constraint names {list(by_curve)}, but the curves in X are {names}")
        if layout.width > _MOST_POINTS:
            raise ValueError(
                f"X has {layout.width:,} points, but a constraint serves up to {_MOST_POINTS:,}; "
                "pass a coarser grid="
            )
        normals, limits = [np.empty((0, 1 + layout.width))], [np.empty(0)]
        box = np.outer([-np.inf, np.inf], np.ones(1 + layout.width))
        for term, span in zip(layout.terms, layout.spans, strict=True):
            for order, low, high in _bounds(by_curve[term.name]) if term.name in by_curve else []:
                rows = np.pad(_derivative(term, order), [(0, 0), (1 + span.start, layout.width - span.stop)])
                if not order:
                    own = box[:, 1:][:, span]
                    np.clip(own, low * term.grid.weights, high * term.grid.weights, out=own)
                for sign, limit in [(-1, -low), (1, high)]:
                    if limit < np.inf:
                        normals.append(sign * rows)
                        limits.append(np.full(len(rows), limit))
        return cls(np.vstack(normals), np.concatenate(limits), box)

    def solve(self, rows: Rows, posterior: Posterior) -> tuple[np.ndarray, Solution]:
        """Return the most probable coefficients that have the shape.

        With c = mean + Lu and LLᵀ the posterior covariance, the penalized sum of squares is ‖u‖² plus a
        constant. On that whitened problem, the solver's one projection is exact.
        """
        mean = posterior.coefficients
        slack = self.limits - self.normals @ mean
        if (slack >= 0).all():
            return mean, Solution(mean, 0, True, "the unconstrained fit already met the constraint")
        root = _covariance_root(posterior)
        size = root.shape[1]
        try:
            solution = constrained_sgd(np.eye(size), np.zeros(size), self.normals @ root, slack, max_passes=1)
        except ValueError:
            raise ValueError(
                "no slope in the kernel's space meets the constraint; loosen it, or use a rougher kernel"
            ) from None
        # Clipping removes only rounding error, so that a non-negative slope has no tiny negative values.
        coefficients = np.clip(mean + root @ solution.x, *self.box)
        moved = np.linalg.norm(solution.x) / np.sqrt(posterior.noise_variance)
        reason = f"it projected onto the constraint, {moved:.3g} standard errors away"
        return coefficients, Solution(coefficients, solution.steps, solution.converged, reason)


def _bounds(constraint: Any) -> list[tuple[int, float, float]]:
    """Return the order of each bounded derivative, with its bounds."""
    if isinstance(constraint, str) and constraint in _SHAPES:
        return [_SHAPES[constraint]]
    if isinstance(constraint, tuple | list) and constraint:
        if len(constraint) != 2 or not all(end is None or isinstance(end, Real) for end in constraint):
            return [bound for part in constraint for bound in _bounds(part)]
        low, high = (
            side * np.inf if end is None else end for side, end in zip((-1, 1), constraint, strict=True)
        )
        if low < high:
            return [(0, low, high)]
    raise ValueError(
        f"constraint holds {constraint!r} but must be one of {', '.join(map(repr, _SHAPES))}, a pair "
        "(low, high) with low < high, or a list of these"
    )


def _derivative(term: Term, order: int) -> np.ndarray:
    """Return the map from a term's coefficients to positive multiples of its slope's divided differences."""
    if order and len(term.grid.axes) > 1:
        raise ValueError(
            f"{term.name} is an image, whose slope can only be bounded; pass a sign or (low, high)"
        )
    rows = np.diag(1 / term.grid.weights)
    if order:
        rows = np.diff(rows, axis=0) / np.diff(term.grid.axes[0].points)[:, None]
    return np.diff(rows, axis=0) if order == 2 else rows


def _covariance_root(posterior: Posterior) -> np.ndarray:
    """Return L with LLᵀ the coefficients' covariance over the noise variance.

    It holds the kernels' disagreement, and all of each one's space: not only the part that the curves see.
    """
    data, blocks = posterior.data, [posterior.data.fixed]
    for part in posterior.components:
        directions = part.path.directions
        unseen = scipy.linalg.qr(directions.T)[0][:, len(directions) :].T
        root = np.vstack([np.sqrt(part.gains)[:, None] * directions, unseen / np.sqrt(part.penalty)])
        shift = data.coefficients(part.embedding.lift(part.theta)) - posterior.coefficients
        blocks.append(np.sqrt(part.weight) * data.adjusted(part.embedding.lift(root).T))
        if len(posterior.components) > 1:
            blocks.append(np.sqrt(part.weight) * shift[:, None] / np.sqrt(posterior.noise_variance))
    return np.asarray(np.linalg.qr(np.hstack(blocks).T, mode="r")).T
