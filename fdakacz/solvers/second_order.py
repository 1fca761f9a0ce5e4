"""Newton's method, for problems with few columns: its cost hardly depends on the penalty."""

from typing import Any

import numpy as np
import scipy.optimize

from fdakacz.sketching.checks import Matrix, dense

from . import losses
from .risk import Progress, Risk, checked_risk
from .solution import Solution

# Smooth losses take about ten iterations and the hinge up to a few hundred; this only ends a lost cause.
_MAX_ITERATIONS = 500

# The hinge's rounded corner gets this much sharper once the gradient's part of the gap is this small. These
# took the fewest iterations of those tried (2 and 4; 1 and 0.01), on separable and overlapping classes.
_SHARPENING = 4.0
_SETTLED = 0.01


def newton(
    rows: Matrix,
    targets: Any,
    *,
    loss: str = "squared",
    penalty: float,
    weights: Any = None,
    tolerance: float = 1e-6,
    start: Solution | None = None,
) -> Solution:
    """Minimize mean ℓ(zᵢ·w, yᵢ) + λ‖w‖²/2 by Newton's method with a line search.

    An iteration costs O(nd² + d³). The hinge's corner is rounded ever more tightly about the current dual
    variables (the method of multipliers); the gap is that of the true hinge. The parameters and the result
    are those of :func:`sdca`.

    Examples
    --------
    >>> newton(np.diag([1, 1e-6]), [1.0, 1.0], penalty=1e-20).x.round()
    array([1.e+00, 1.e+06])
    """
    return descend(checked_risk(rows, targets, loss, penalty, weights), tolerance, start)


def descend(risk: Risk, tolerance: float, start: Solution | None) -> Solution:
    """Run :func:`newton` on a checked problem."""
    x, centres = risk.warm_start(start)
    # At first the corner is so wide that a unit of margin moves a dual variable by the largest one's size.
    rounding = (risk.loss == losses.HINGE) / (np.abs(centres).max() or 1.0)
    progress = Progress(tolerance)
    stalled = False
    while True:
        margins = risk.margins(x)
        dual = losses.best_duals(risk.loss, margins, risk.targets, risk.threshold, centres, rounding)
        objective, gap = risk.certify(x, dual)
        progress.steps += len(dual)
        iterations = len(progress.checkpoints)
        if progress.record(objective, gap) or stalled or iterations == _MAX_ITERATIONS:
            return progress.solution(x, dual, f"Newton step {iterations}")
        gradient = risk.penalty * (x - risk.recover(dual))
        if rounding and gradient @ gradient < _SETTLED * risk.penalty * gap:
            # Nearly all of the gap now comes from the rounding.
            centres, rounding = dual, rounding / _SHARPENING
            continue
        curvatures = risk.shares * losses.curvatures(risk.loss, dual, rounding)
        direction = -_solve_hessian(risk, curvatures, gradient)
        step = _line_search(risk, x, margins, direction, centres, rounding) * direction
        stalled = np.linalg.norm(step) <= 1e-15 * np.linalg.norm(x)
        x += step


def _solve_hessian(risk: Risk, curvatures: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    curved = np.flatnonzero(curvatures)
    rows = risk.rows[curved] * np.sqrt(curvatures[curved, None])
    hessian = dense(rows.T @ rows)
    # The relative term keeps the matrix regular where the penalty is lost in rounding.
    np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-14) + risk.penalty)
    return np.linalg.solve(hessian, gradient)


def _line_search(
    risk: Risk,
    x: np.ndarray,
    margins: np.ndarray,
    direction: np.ndarray,
    centres: np.ndarray,
    rounding: float,
) -> float:
    """Return the best step in [0, 1], found from slopes, which keep their digits where values do not."""
    change = risk.rows @ direction

    def slope(step: float) -> float:
        dual = losses.best_duals(
            risk.loss, margins + step * change, risk.targets, risk.threshold, centres, rounding
        )
        return (risk.shares * dual) @ change + risk.penalty * (x + step * direction) @ direction

    if slope(1) <= 0:
        return 1.0
    return scipy.optimize.brentq(slope, 0, 1, xtol=1e-300, rtol=1e-6, disp=False) if slope(0) < 0 else 0.0
