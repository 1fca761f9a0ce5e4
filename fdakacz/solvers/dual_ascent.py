"""Stochastic dual coordinate ascent (SDCA)."""

from typing import Any

import numpy as np

from fdakacz.arrays.compiled import compiled
from fdakacz.sketching.checks import Matrix, Seed, require_count

from .losses import best_dual
from .risk import Progress, Risk, checked_risk
from .solution import Solution
from .stored_rows import add_row, look_ahead, row_dot

# A gap costs about half a pass. Between two of them the steps so far grow by this share, which bounds the
# work done after the tolerance is met, but by no more than the passes below, which bounds the memory.
_GROWTH = 0.4
_MOST_PASSES_UNCHECKED = 10


def sdca(
    rows: Matrix,
    targets: Any,
    *,
    loss: str = "squared",
    penalty: float,
    weights: Any = None,
    tolerance: float = 1e-6,
    max_passes: int = 1000,
    start: Solution | None = None,
    random_state: Seed = 0,
) -> Solution:
    """Minimize mean ℓ(zᵢ·w, yᵢ) + λ‖w‖²/2 by maximizing its dual, one row's variable at a time.

    A step costs the row's stored entries. A smooth loss needs about (n + max‖z‖²/λ)·log(1/tolerance) steps,
    so with few columns and a small penalty :func:`newton` is faster. For an intercept, add a constant column.

    Parameters
    ----------
    rows : array or sparse matrix of shape (n, d)
    targets : array of shape (n,)
        Numbers for the squared loss; −1 and 1 for the others.
    loss : {"squared", "hinge", "squared_hinge", "logistic"}
        (m − y)²/2, (1 − ym)₊, (1 − ym)₊²/2 or log(1 + exp(−ym)), at the margin m = z·w.
    penalty : float
        λ, above 0.
    weights : array of shape (n,), optional
        The mean is weighted by these: a weight of 2 acts as a repeated row.
    tolerance : float
        Stop once the duality gap is at most this share of the objective.
    max_passes : int
        Give up after this many times n steps.
    start : Solution, optional
        A solution for the same rows, usually at a nearby penalty, to start from.
    random_state : int or Generator

    Returns
    -------
    Solution
        With ``dual``, ``gap``, and a ``history`` of "steps", "objective" and "gap".

    Examples
    --------
    >>> solution = sdca(np.eye(2), [1, -1], loss="hinge", penalty=0.1)
    >>> solution.x, solution.converged
    (array([ 1., -1.]), True)
    """
    risk = checked_risk(rows, targets, loss, penalty, weights)
    require_count(max_passes, "max_passes")
    return ascend(risk, tolerance, start, np.random.default_rng(random_state), max_passes)


def ascend(
    risk: Risk,
    tolerance: float,
    start: Solution | None,
    generator: np.random.Generator,
    max_passes: int = 1000,
) -> Solution:
    """Run :func:`sdca` on a checked problem."""
    count = len(risk.targets)
    x, dual = risk.warm_start(start)
    if start is not None:
        x = risk.recover(dual)
    progress = Progress(tolerance)
    working = np.arange(count)
    while True:
        visits = min(_GROWTH * progress.steps, _MOST_PASSES_UNCHECKED * count)
        repeats = max(1, int(max(visits, count) / len(working)))
        order = generator.permuted(np.tile(working, (repeats, 1)), axis=1).ravel()
        order = order[: max_passes * count - progress.steps]
        sweep(risk, order, x, dual)
        progress.steps += len(order)
        # The sweep keeps x = w(α), so the rows' gaps are the whole gap.
        values, gaps = risk.row_terms(x, dual)
        met = progress.record(values.sum() + risk.penalty * (x @ x) / 2, gaps.sum())
        if met or progress.steps == max_passes * count:
            return progress.solution(x, dual, f"pass {progress.steps / count:.0f}")
        # Rows that rest at a bound of their dual variable with no gap sit out until the next check.
        working = np.flatnonzero((gaps > 1e-9 * gaps.mean()) | ((dual != 0) & (np.abs(dual) != 1)))


def sweep(risk: Risk, order: np.ndarray, x: np.ndarray, dual: np.ndarray) -> None:
    """Maximize the dual in each of the given rows in turn, updating ``x`` and ``dual`` in place."""
    per_row = risk.targets, risk.offsets, risk.shares / risk.penalty, risk.squared_norms
    _sweep(*risk.storage, *per_row, risk.loss, risk.threshold, order, x, dual)


@compiled
def _sweep(
    entries: np.ndarray,
    columns: np.ndarray | None,
    starts: np.ndarray,
    targets: np.ndarray,
    offsets: np.ndarray,
    gains: np.ndarray,
    squared_norms: np.ndarray,
    loss: int,
    threshold: float,
    order: np.ndarray,
    x: np.ndarray,
    dual: np.ndarray,
) -> None:
    for step, i in enumerate(order):
        look_ahead(entries, columns, starts, order, step)
        # Read first, so that these trips to memory overlap with those of the dot product.
        target, offset, gain, stiffness, old = targets[i], offsets[i], gains[i], squared_norms[i], dual[i]
        margin = offset + row_dot(entries, columns, starts[i], starts[i + 1], x)
        new = best_dual(loss, margin, target, threshold, old, gain * stiffness)
        if new != old:
            add_row(entries, columns, starts[i], starts[i + 1], gain * (old - new), x)
            dual[i] = new
