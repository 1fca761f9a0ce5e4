"""Averaged stochastic gradient descent (SGD)."""

from typing import Any

import numpy as np

from fdakacz.arrays.compiled import compiled
from fdakacz.sketching.checks import Matrix, Seed, require_count

from .losses import best_dual
from .risk import Progress, checked_risk
from .solution import Solution
from .stored_rows import add_row, look_ahead, row_dot


def sgd(
    rows: Matrix,
    targets: Any,
    *,
    loss: str = "squared",
    penalty: float,
    weights: Any = None,
    tolerance: float = 1e-3,
    max_passes: int = 100,
    start: Solution | None = None,
    random_state: Seed = 0,
) -> Solution:
    """Minimize mean ℓ(zᵢ·w, yᵢ) + λ‖w‖²/2 by the steps w ← (1 − γλ)w − γℓ′(zᵢ·w)zᵢ.

    Step t has γ = 1/(λt + max‖z‖²), and the answer averages the last half of the iterates. The dual
    variables are the derivatives that each row met meanwhile, averaged too, so the gap is a true one.
    A step costs the row's stored entries. The error falls only as a power of t: for many digits use
    :func:`sdca`, whose parameters and result these are.

    Examples
    --------
    >>> sgd(np.eye(2), [2.0, -4.0], penalty=0.5).x.round(1)
    array([ 1., -2.])
    """
    risk = checked_risk(rows, targets, loss, penalty, weights)
    require_count(max_passes, "max_passes")
    generator = np.random.default_rng(random_state)
    count = len(risk.targets)
    gains = count * risk.shares / risk.penalty
    # With γ = 1/(λ(clock + 1)), the product clock·w changes by a multiple of the row alone. Carrying that
    # product in place of w, shrinking and averaging cost nothing in the columns that a row lacks.
    clock = 1 + (gains * risk.squared_norms).max()
    scaled = clock * risk.warm_start(start)[0]
    progress = Progress(tolerance)
    passes = 0
    while True:
        stage = min(max(passes, 1), max_passes - passes)
        passes += stage
        steps = stage * count
        total, dual = steps * scaled, np.zeros(count)
        for done in range(0, steps, count):
            order = generator.permutation(count)
            state = clock + done, steps - done, scaled, total, dual
            _sweep(*risk.storage, risk.targets, gains, risk.loss, order, *state)
        x = total / (steps * (clock + (steps + 1) / 2))
        dual /= stage
        clock += steps
        progress.steps += steps
        if progress.record(*risk.certify(x, dual)) or passes == max_passes:
            return progress.solution(x, dual, f"pass {passes}")


@compiled
def _sweep(
    entries: np.ndarray,
    columns: np.ndarray | None,
    starts: np.ndarray,
    targets: np.ndarray,
    gains: np.ndarray,
    loss: int,
    order: np.ndarray,
    clock: float,
    remaining: int,
    scaled: np.ndarray,
    total: np.ndarray,
    dual: np.ndarray,
) -> None:
    for step, i in enumerate(order):
        look_ahead(entries, columns, starts, order, step)
        margin = row_dot(entries, columns, starts[i], starts[i + 1], scaled) / (clock + step)
        slope = best_dual(loss, margin, targets[i], 0.0, 0.0, 0.0)
        if slope:
            add_row(entries, columns, starts[i], starts[i + 1], -gains[i] * slope, scaled)
            # The change is part of every iterate still to come in this stage.
            add_row(entries, columns, starts[i], starts[i + 1], -gains[i] * slope * (remaining - step), total)
            dual[i] += slope
