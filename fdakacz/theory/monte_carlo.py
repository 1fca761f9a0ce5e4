"""Monte Carlo: the solver's error against its steps, and estimators' errors against the sample size."""

import copy
import time
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from fdakacz.solvers.averages import Average
from fdakacz.solvers.iteration import kaczmarz
from fdakacz.solvers.steps import Step
from fdakacz.solvers.updates import Row, Update
from fdakacz.theory.designs import Design
from fdakacz.theory.recursion import LONG_NAMES, Steps, checkpoints, quadratic_forms, runs
from fdakacz.theory.systems import RandomSystem

_ROW = Row()


def simulate(
    system: RandomSystem,
    steps: Steps,
    step: Step = 1.0,
    u: ArrayLike | None = None,
    *,
    average: Average = "none",
    update: Update = _ROW,
    repeats: int = 100,
    random_state: int | np.random.Generator | None = 0,
) -> xr.Dataset:
    """Run :func:`~fdakacz.solvers.kaczmarz` on independent streams from a system, and record its errors.

    The first four parameters are those of :func:`exact_errors`, which the mean over repeats approaches.
    ``average`` and ``update`` are the solver's; the exact recursion does not cover them. Steps count rows,
    and are rounded up to whole updates. One stream is held at a time, in O(steps · d) memory.

    Returns
    -------
    xarray.Dataset
        The variables of :func:`exact_errors`, along ``repeat`` and ``step``.

    Examples
    --------
    >>> from fdakacz.theory import random_system
    >>> paths = simulate(random_system(np.eye(2), [1, 1], sigma=0.1), [10, 100], average="tail", repeats=5)
    >>> dict(paths.error.sizes)
    {'repeat': 5, 'step': 2}
    """
    _check_repeats(repeats)
    counts = np.unique(-(-checkpoints(steps) // update.size) * update.size)
    forms, generator = quadratic_forms(system, u), np.random.default_rng(random_state)
    values = {name: np.empty((repeats, len(counts))) for name in forms}
    for repeat in range(repeats):
        A = generator.choice(system.A, counts[-1], p=system.probabilities)
        y = A @ system.x + system.sigma * generator.standard_normal(len(A))
        path = []
        for run in runs(step, counts):
            solution = kaczmarz(
                A[: run[-1]], y[: run[-1]], order="cyclic", passes=1, tolerance=None, record=run,
                step=step, average=average, update=update,
            )  # fmt: skip
            if len(solution.history.get("steps", ())) < len(run):
                raise ValueError(f"step is {step} and {solution.reason}")
            path.append(solution.history["x"])
        errors = np.concatenate(path) - system.x
        for name, form in forms.items():
            values[name][repeat] = np.sum((errors @ form.T) ** 2, axis=1)
    variables = {name: (("repeat", "step"), values[name], {"long_name": LONG_NAMES[name]}) for name in forms}
    return xr.Dataset(variables, {"step": counts}, {"label": f"mean of {repeats} runs"})


def study(
    estimators: Mapping[str, Any],
    designs: Mapping[str, Design],
    sizes: Sequence[int],
    *,
    repeats: int = 20,
    random_state: int = 0,
) -> xr.Dataset:
    """Fit every estimator to samples of every design and size, and record its exact errors.

    All estimators see the same samples, so their differences are paired. A sample depends only on the
    seed, the size and the repeat's number, so a study can be extended without changing what it holds.

    Parameters
    ----------
    estimators : mapping of str to estimator
        Anything whose ``fit(X, y)`` takes plain arrays, on even points of [0, 1], and sets ``slope_`` to a
        function or to its values on the grid. Copies are fitted.
    designs : mapping of str to Design
    sizes : sequence of int
        The numbers of curves.
    repeats : int
    random_state : int

    Returns
    -------
    xarray.Dataset
        The slope's ``excess_risk`` and ``estimation_error``, and the fit's ``seconds``, along ``design``,
        ``n``, ``repeat`` and ``estimator``.

    Examples
    --------
    >>> from fdakacz.theory import hall_horowitz
    >>> class Flat:
    ...     def fit(self, X, y):
    ...         self.slope_ = lambda t: np.polyfit(X.mean(axis=1), y, 1)[0]
    >>> result = study({"flat": Flat()}, {"smooth": hall_horowitz(4)}, [50, 500], repeats=3)
    >>> result.excess_risk.mean("repeat").shape
    (1, 2, 1)
    """
    _check_repeats(repeats)
    coordinates: dict[str, list[Any]] = {
        "design": list(designs),
        "n": list(sizes),
        "repeat": list(range(repeats)),
        "estimator": list(estimators),
    }
    results = np.empty((*map(len, coordinates.values()), 3))
    for index in np.ndindex(results.shape[:3]):
        design, n = designs[coordinates["design"][index[0]]], sizes[index[1]]
        X, y = design.sample(n, np.random.default_rng([random_state, n, index[2]]))
        for row, estimator in zip(results[index], estimators.values(), strict=True):
            model, start = copy.deepcopy(estimator), time.perf_counter()
            model.fit(X, y)
            seconds = time.perf_counter() - start
            row[:] = design.excess_risk(model.slope_), design.estimation_error(model.slope_), seconds
    names = {"excess_risk": "excess risk", "estimation_error": "∫(b − β)²", "seconds": "time to fit (s)"}
    variables = {
        name: (tuple(coordinates), results[..., column], {"long_name": long_name})
        for column, (name, long_name) in enumerate(names.items())
    }
    return xr.Dataset(variables, coordinates)


def _check_repeats(repeats: int) -> None:
    if not isinstance(repeats, Integral) or repeats < 1:
        raise ValueError(f"repeats is {repeats!r} but must be a whole number, at least 1")
