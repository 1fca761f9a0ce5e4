"""The Kaczmarz iteration: solve Ax = y by projecting onto its equations in turn."""

from numbers import Integral
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import ArrayLike

from fdakacz.arrays.namespace import Array, namespace, on_device, to_host
from fdakacz.solvers.averages import Average, Averager
from fdakacz.solvers.orders import Order, Visits, odds, row_weights
from fdakacz.solvers.solution import Solution
from fdakacz.solvers.steps import Step, step_sizes
from fdakacz.solvers.stopping import Stopping, check_steps
from fdakacz.solvers.systems import System, finite_vector
from fdakacz.solvers.updates import Iterate, MiniBatch, Row, Update

# Steps prepared at a time: enough to hide Python's overhead, few enough for their arrays to stay in cache.
_CHUNK = 8192
_DEVICE_CHUNK = 2**23  # a device needs far more to hide the launches of its kernels
_ROW = Row()


def kaczmarz(
    A: Any,
    y: ArrayLike,
    *,
    order: Order = "shuffled",
    step: Step = 1.0,
    average: Average = "none",
    update: Update = _ROW,
    sparsity: float = 0.0,
    passes: float = 1000,
    tolerance: float | None = 1e-8,
    weights: ArrayLike | None = None,
    start: ArrayLike | None = None,
    record: int | ArrayLike = 0,
    random_state: int | np.random.Generator | None = 0,
) -> Solution:
    """Solve Ax = y by the iteration x ← x + η_k (y_i − ⟨a_i, x⟩) a_i/‖a_i‖².

    On a consistent system it converges to the solution nearest ``start``. On a noisy one, small steps or
    an average approach the minimizer of Σ π_i (y_i − ⟨a_i, x⟩)²/‖a_i‖², where π_i is how often row i is
    visited: with ``order="norm"``, the least-squares solution. A pass costs O(entries of A).

    Parameters
    ----------
    A : array or SciPy sparse matrix of shape (n, d)
        Rows whose squared norm is zero, or underflows, are skipped. With a `Block` or `MiniBatch` update
        it may be an array of any array-API library, and stays on its device.
    y : array of shape (n,)
    order : {"shuffled", "cyclic", "uniform", "norm"} or array of shape (n,)
        Each row once a pass, reshuffled or as stored; or independent draws, with equal probabilities,
        in proportion to ‖a_i‖², or in proportion to the array.
    step : float, Decaying or FiniteHorizon
        η_k, in (0, 2), where k counts updates. A `MiniBatch` may take longer steps.
    average : {"none", "uniform", "tail", "polynomial"}
        Return the last iterate, the mean of all, the mean of the last half, or a mean weighted like k³.
    update : Row, Block or MiniBatch
        How many rows an update takes, and what it does with them.
    sparsity : float
        A threshold λ > 0 gives sparse Kaczmarz (Lorenz, Schöpfer and Wenger, 2014), which converges to
        the solution with the least λ‖x‖₁ + ‖x‖²/2.
    passes : float
        The budget, which may be fractional. A pass is as many steps as there are rows not skipped.
    tolerance : float or None
        Stop once ‖y − Ax‖ ≤ tolerance · ‖y‖, or once the residual has stopped falling. With None, run
        exactly ``passes``.
    weights : array of shape (n,), optional
        They multiply the probabilities of independent draws, and otherwise shorten the steps by
        weight/max(weights). Rows of weight zero are skipped.
    start : array of shape (d,), optional
        The first iterate; zero by default.
    record : int or array of int
        The steps after which to record, or how many to spread geometrically over the budget.
    random_state : int, Generator or None

    Returns
    -------
    Solution
        With ``record``, its history holds ``steps``, the estimate ``x`` and the relative ``residual``.

    Examples
    --------
    >>> solution = kaczmarz([[2.0, 1.0], [1.0, 3.0]], [4.0, 7.0])
    >>> solution.x.round(6), solution.converged
    (array([1., 2.]), True)
    """
    system = System.of(A, y)
    _check_settings(system, step, update, sparsity, passes, tolerance)
    rows, chances, denominators = _plan_rows(system, order, weights, update.damping)
    width = system.A.shape[1]
    origin = np.zeros(width) if start is None else finite_vector("start", start, width, "columns")
    iterate = Iterate(system, update, denominators, origin, sparsity)
    if not (count := rows.shape[0]):
        return Solution(iterate.x, 0, True, "every row is zero or has no weight")

    def updates(steps: int) -> int:
        return -(-steps // update.size)

    total = max(round(passes * count), int(passes > 0))
    horizon = updates(total)
    records = {updates(steps) for steps in _record_steps(record, total)}
    checks = set() if tolerance is None else {updates(steps) for steps in check_steps(count, total)}
    readings = records | checks | {horizon}
    averager, stopping = Averager(average, readings), Stopping(tolerance or 0.0, total)
    shuffle = isinstance(order, str) and order == "shuffled"
    visits = Visits(rows, chances, shuffle, np.random.default_rng(random_state))
    residuals = _Residuals(system, rows, chances, denominators, iterate.x) if records or checks else None

    done = 0
    history: list[tuple[int, Array, float]] = []
    chunk = updates(_DEVICE_CHUNK if on_device(system.A) else _CHUNK)
    pauses = readings | averager.marks | set(range(0, horizon, chunk))
    with np.errstate(over="ignore", invalid="ignore"):  # overflow is reported as divergence
        for pause in sorted(pauses):
            steps = min(pause * update.size, total)
            if pause > done:
                counts = np.arange(done + 1.0, pause + 1.0)
                visited = visits.take(steps - done * update.size)
                iterate.advance(visited, step_sizes(step, counts, horizon), averager.shares(counts))
            done = pause
            averager.keep(done, iterate.mean)
            if done not in readings:
                continue
            x = averager.read(done, iterate.mean)
            residual, misfit = residuals.at(x) if residuals else (0.0, 0.0)
            if not (np.isfinite(residual) and np.isfinite(to_host(x)).all()):
                return Solution(x, steps, False, "the iterate diverged; shorten the step", _stack(history))
            if done in records:
                history.append((steps, x, residual))
            if done in checks:
                reason = stopping.reason(steps, residual, misfit, to_host(iterate.dual).copy())
                if reason:
                    return Solution(x, steps, True, reason, _stack(history))
    return Solution(x, total, False, f"the budget of {passes:g} passes ran out", _stack(history))


def _check_settings(
    system: System, step: Step, update: Update, sparsity: float, passes: float, tolerance: float | None
) -> None:
    if not isinstance(update, Update):
        raise TypeError(f"update is {update!r} but must be Row(), Block(size) or MiniBatch(size)")
    if on_device(system.A) and isinstance(update, Row):
        raise TypeError(
            f"A is a {type(system.A).__module__} array but row updates need NumPy or SciPy; "
            "pass update=MiniBatch(size) to stay on its device"
        )
    limit = 2 * update.size if isinstance(update, MiniBatch) else 2
    if not 0 < step_sizes(step, np.ones(1), 1)[0] < limit:
        raise ValueError(f"step is {step} but the iteration converges only for steps in (0, {limit}); try 1")
    for name, value in {"sparsity": sparsity, "passes": passes, "tolerance": tolerance or 0}.items():
        if not 0 <= value < np.inf:
            raise ValueError(f"{name} is {value} but must be finite and not negative")


def _plan_rows(
    system: System, order: Order, weights: ArrayLike | None, damping: float
) -> tuple[Array, Array | None, Array]:
    """Return the rows to visit, their chances if they are drawn, and what divides each row's step."""
    xp, norms = namespace(system.norms), system.norms
    chances = odds(order, norms)
    weights = xp.sign(norms) * (1 if weights is None else row_weights("weights", weights, norms))
    (rows,) = xp.nonzero((weights if chances is None else chances * weights) > 0)
    if not rows.shape[0]:
        return rows, None, norms
    denominators = norms + damping * (weights @ norms) / xp.sum(weights)
    if chances is not None:
        return rows, xp.take(chances * weights, rows), denominators
    return rows, None, denominators * xp.max(weights) / xp.where(weights > 0, weights, 1.0)


class _Residuals:
    """The two sizes of the residual, over the rows that are visited."""

    def __init__(
        self, system: System, rows: Array, chances: Array | None, denominators: Array, x: Array
    ) -> None:
        rows, chances = to_host(rows), np.ones(1) if chances is None else to_host(chances)
        self._system, self._rows = system, rows
        self._weights = chances / chances.max() / to_host(denominators)[rows]
        # When y is zero, the first residual is the only scale there is.
        self._scale = np.linalg.norm(to_host(system.y)[rows]) or np.linalg.norm(system.residual(x)[rows]) or 1

    def at(self, x: Array) -> tuple[float, float]:
        """Return ‖y − Ax‖/‖y‖, and the weighted norm that the iteration minimizes."""
        squares = self._system.residual(x)[self._rows] ** 2
        return float(np.sqrt(squares.sum()) / self._scale), float(np.sqrt(self._weights @ squares))


def _record_steps(record: int | ArrayLike, total: int) -> list[int]:
    if isinstance(record, Integral) and not isinstance(record, bool) and int(record) >= 0:
        return np.geomspace(total, 1, int(record)).round().astype(int).tolist() if record and total else []
    steps = np.asarray(record)
    if steps.ndim != 1 or steps.dtype.kind not in "iu" or not np.all((steps >= 0) & (steps <= total)):
        raise ValueError(f"record is {record!r} but must be a count, or whole steps from 0 to {total}")
    return steps.tolist()


def _stack(history: list[tuple[int, Array, float]]) -> dict[str, Array]:
    if not history:
        return {}
    steps, estimates, residuals = zip(*history, strict=True)
    stacked = array_namespace(*estimates).stack(estimates)
    return {"steps": np.array(steps), "x": stacked, "residual": np.array(residuals)}
