"""When the Kaczmarz iteration stops: at a small residual or, on noisy data, at a stalled one."""

import math
from typing import NamedTuple

import numpy as np

# A check costs about half a pass. Spacing the checks by this factor makes them a negligible part of a
# long run, which they overshoot by at most a quarter.
_GROWTH = 1.25
# The residual has stalled when doubling the run takes less than this fraction off it. An average is then
# nearer to the least-squares solution than that is to the truth, unless there are over 500 rows per unknown.
_STALL = 1e-3
# At first a weak direction of a consistent system looks just like noise. Waiting this many steps, about a
# millisecond on a small system, tells them apart up to condition numbers of a few hundred.
_PATIENCE = 20_000


class _Check(NamedTuple):
    steps: int
    least_misfit: float
    position: np.ndarray


def check_steps(rows: int, total: int) -> list[int]:
    """Return the steps at which to check: ever more whole passes apart, and at the end."""
    steps, passes = [total], 1
    while passes * rows < total:
        steps.append(passes * rows)
        passes = math.ceil(_GROWTH * passes)
    return steps


class Stopping:
    """The stopping rules, with the earlier checks that they compare against."""

    def __init__(self, tolerance: float, total: int) -> None:
        self._tolerance = tolerance
        self._patience = min(_PATIENCE, total // 2)
        self._checks: list[_Check] = []

    def reason(self, steps: int, residual: float, misfit: float, position: np.ndarray) -> str | None:
        """Return why to stop after ``steps`` steps, or None to go on.

        ``residual`` is relative, ``misfit`` is the weighted residual that the iteration minimizes, and
        ``position`` is the variable that takes the steps.
        """
        if residual <= self._tolerance:
            return f"the relative residual fell to {residual:.2g}, within the tolerance"
        least = min(misfit, self._checks[-1].least_misfit) if self._checks else misfit
        self._checks.append(_Check(steps, least, position))
        half = self._at_most(steps / 2) if steps >= self._patience else None
        quarter = self._at_most(half.steps / 2) if half else None
        if half is None or quarter is None or least < (1 - _STALL) * half.least_misfit:
            return None
        # The residual also stalls while the iterate creeps along a weak direction or towards the sparsity
        # threshold. But then, as in divergence, it moves ever further along one line; noise does not.
        earlier, later = half.position - quarter.position, position - half.position
        if abs(earlier @ later) > earlier @ earlier:
            return None
        return f"the relative residual stopped falling at {residual:.2g}: noisy data, or an ill-conditioned A"

    def _at_most(self, steps: float) -> _Check | None:
        return next((check for check in reversed(self._checks) if check.steps <= steps), None)
