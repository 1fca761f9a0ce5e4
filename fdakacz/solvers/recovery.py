"""Solve a problem in a few random dimensions, and recover its answer in all of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fdakacz.arrays.linalg import orthonormal
from fdakacz.sketching.checks import Matrix, Seed, dense, require_choice, require_count
from fdakacz.sketching.low_rank import orthonormal_beyond
from fdakacz.sketching.projections import PROJECTIONS, random_projection

from .dual_ascent import ascend
from .risk import Progress, Risk, checked_risk
from .second_order import descend
from .solution import Solution

RECOVERIES = ("subspace", "naive", "dual", "iterated", "dual_sparse")

# Recovery magnifies the error of the reduced solve, so that solve gets this share of the tolerance.
_INNER_TOLERANCE = 0.01

# Up to this size a Newton step costs some tens of SDCA's passes, and small penalties do not slow it.
_NEWTON_COLUMNS = 1024

# Iterated recovery gives up after so many rounds in all, or so many in a row without a smaller gap.
_MAX_ROUNDS = 100
_PATIENCE = 3

# Directions added one by one before the sketch is doubled instead: about the cost of the doubling.
_ROUNDS_PER_SIZE = 16

# A basis may hold as many numbers as the rows do, or this many (128 MB) if that is more.
_SMALL_BASIS = 2**24


@dataclass(frozen=True)
class Reduction:
    """How to solve in few dimensions: with rows Az in place of z, for a random m × d matrix A.

    Attributes
    ----------
    size : int
        m.
    projection : {"gaussian", "sparse", "fast"}
        The kind of A; see :func:`fdakacz.sketching.random_projection`.
    recovery : {"subspace", "naive", "dual", "iterated", "dual_sparse"}
        How to get w back from the reduced problem's answer u and dual variables α.

        - "subspace" minimizes over every w that dual recovery could give from an α in the span of ZAᵀ. It
          then adds the direction Zᵀα, or doubles m, until the gap is small. Here m affects only the time.
        - "naive" is Aᵀu. Its relative error is near √(d/m).
        - "dual" is −Zᵀα/(λn). On rows of rank r its relative error is at most ε/(1 − ε), with ε near √(r/m).
        - "iterated" repeats dual recovery on what is left. It converges if ε < ½.
        - "dual_sparse" is dual recovery with an ℓ₁ penalty on α, for full rank and few support vectors.
    threshold : float
        That ℓ₁ penalty, over the root mean square of the targets. Only "dual_sparse" uses it. It biases w
        by about that share, so lower it as m grows.
    """

    size: int = 64
    projection: str = "gaussian"
    recovery: str = "subspace"
    threshold: float = 0.1

    def __post_init__(self) -> None:
        require_count(self.size, "size")
        require_choice(self.projection, PROJECTIONS, "projection")
        require_choice(self.recovery, RECOVERIES, "recovery")
        if not 0 <= self.threshold < 1:
            raise ValueError(f"threshold is {self.threshold}; pass a number from 0 to below 1, such as 0.1")


def solve_reduced(
    rows: Matrix,
    targets: Any,
    reduction: Reduction | None = None,
    *,
    loss: str = "squared",
    penalty: float,
    weights: Any = None,
    tolerance: float = 1e-6,
    random_state: Seed = 0,
) -> Solution:
    """Minimize mean ℓ(zᵢ·w, yᵢ) + λ‖w‖²/2 through a :class:`Reduction`, by default ``Reduction()``.

    The other parameters are those of :func:`sdca`. Whatever the recovery, ``gap`` is the duality gap of the
    full problem, and ``converged`` says whether it meets the tolerance. The recoveries that solve once
    seldom do. The cost is one projection of the rows, and two or three reads of them a round.

    Examples
    --------
    >>> generator = np.random.default_rng(0)
    >>> rows = generator.normal(size=(200, 5)) @ generator.normal(size=(5, 3000))
    >>> solve_reduced(rows, np.sign(rows[:, 0]), Reduction(20), loss="logistic", penalty=1e-3).reason
    'after round 1, in 21 dimensions, the duality gap is ... of the objective, within tolerance'
    """
    risk = checked_risk(rows, targets, loss, penalty, weights)
    reduction = reduction or Reduction()
    solve = _grow_subspace if reduction.recovery == "subspace" else _recover
    return solve(risk, reduction, Progress(tolerance), np.random.default_rng(random_state))


def _recover(
    risk: Risk, reduction: Reduction, progress: Progress, generator: np.random.Generator
) -> Solution:
    projection = random_projection(
        reduction.projection, reduction.size, risk.rows.shape[1], random_state=generator
    )
    reduced = replace(risk, rows=projection.apply(risk.rows))
    if reduction.recovery == "dual_sparse":
        reduced = replace(reduced, threshold=reduction.threshold * np.sqrt(risk.shares @ risk.targets**2))
    tolerance = _INNER_TOLERANCE * progress.tolerance
    inner, least = None, np.inf
    for rounds in range(1, _MAX_ROUNDS + 1):
        if reduction.size <= _NEWTON_COLUMNS:
            inner = descend(reduced, tolerance, inner)
        else:
            inner = ascend(reduced, tolerance, inner, generator)
        dual = np.asarray(inner.dual)
        x = projection.adjoint(inner.x) if reduction.recovery == "naive" else risk.recover(dual)
        objective, gap = risk.certify(x, dual)
        progress.steps += inner.steps
        if rounds == 1 or gap < least:
            best, least, best_round = (x, dual), gap, rounds
            progress.record(objective, gap)
        if progress.converged or reduction.recovery != "iterated" or rounds == best_round + _PATIENCE:
            break
        # The next round takes the margins of x as exact, so that only the correction to x is distorted.
        reduced = replace(reduced, offsets=risk.margins(x) - reduced.rows @ projection.apply(x[None])[0])
    return progress.solution(*best, f"round {rounds} of {reduction.recovery} recovery")


def _grow_subspace(
    risk: Risk, reduction: Reduction, progress: Progress, generator: np.random.Generator
) -> Solution:
    count, dimension = risk.rows.shape
    room = max(risk.rows.size, _SMALL_BASIS) // dimension
    size, x, dual = reduction.size, np.zeros(dimension), np.zeros(count)
    while (size := min(size, count, dimension)) <= room:
        complete = size == min(count, dimension)
        if complete:
            basis = orthonormal(dense(risk.rows).T) if count < dimension else np.eye(dimension)
        else:
            projection = random_projection(reduction.projection, size, dimension, random_state=generator)
            sketch = orthonormal(dense(projection.apply(risk.rows)))
            basis = orthonormal(np.vstack([sketch.T @ risk.rows, x]).T)
        reduced = risk.rows @ basis
        for _ in range(_ROUNDS_PER_SIZE):
            start = Solution(x @ basis, 0, False, "a start", dual=dual)
            inner = descend(replace(risk, rows=reduced), _INNER_TOLERANCE * progress.tolerance, start)
            x, dual = basis @ inner.x, np.asarray(inner.dual)
            # The full gap is the reduced one plus the part of w(α) that the subspace misses.
            missed = risk.recover(dual)
            missed -= basis @ (missed @ basis)
            progress.steps += inner.steps
            gap = inner.history["gap"][-1] + risk.penalty * (missed @ missed) / 2
            if progress.record(inner.history["objective"][-1], gap) or complete:
                return progress.solution(
                    x, dual, f"round {len(progress.checkpoints)}, in {basis.shape[1]} dimensions,"
                )
            if basis.shape[1] == dimension:
                break
            direction = orthonormal_beyond(basis, missed[:, None])
            basis, reduced = np.hstack([basis, direction]), np.hstack([reduced, risk.rows @ direction])
        size *= 2
    solution = ascend(risk, progress.tolerance, None, generator)
    return replace(
        solution, reason=f"a basis would outgrow the sparse rows, so SDCA took over: {solution.reason}"
    )
