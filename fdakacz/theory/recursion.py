"""The exact mean squared errors of the iteration, from the recursion of the error's second moment."""

from collections.abc import Iterator
from numbers import Integral
from typing import TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from fdakacz.solvers.steps import FiniteHorizon, Step, step_sizes
from fdakacz.solvers.systems import finite_vector
from fdakacz.theory.systems import RandomSystem

Steps: TypeAlias = int | ArrayLike

LONG_NAMES = {
    "error": "squared error ‖e‖²",
    "prediction_error": "squared prediction error ⟨φ, e⟩²",
    "weak_error": "squared weak error ⟨u, e⟩²",
}
_CHECKPOINTS = 60  # enough for a smooth line on logarithmic axes


def checkpoints(steps: Steps) -> np.ndarray:
    """Return the given step counts in order, or a geometric spread from 1 up to a single count."""
    if isinstance(steps, Integral) and int(steps) > 0:
        steps = np.geomspace(1, int(steps), _CHECKPOINTS).round().astype(int)
    counts = np.asarray(steps)
    if counts.ndim != 1 or not counts.size or counts.dtype.kind not in "iu" or counts.min() < 1:
        raise ValueError(f"steps is {steps!r} but must be a positive whole number, or a list of them")
    return np.unique(counts)


def runs(step: Step, counts: np.ndarray) -> list[np.ndarray]:
    """Group the checkpoints by run. A finite-horizon step depends on the horizon, so each has its own."""
    return list(counts[:, None]) if isinstance(step, FiniteHorizon) else [counts]


def quadratic_forms(system: RandomSystem, u: ArrayLike | None) -> dict[str, np.ndarray]:
    """Return, for each measure of an error e, the matrix F that makes it ‖Fe‖²."""
    operator, dimension = system.operator, len(system.x)
    forms = {
        "error": np.eye(dimension),
        "prediction_error": (operator.eigenvectors * np.sqrt(operator.eigenvalues)).T,
    }
    if u is not None:
        forms["weak_error"] = finite_vector("u", u, dimension, "columns")[None]
    return forms


def second_moments(system: RandomSystem, steps: int, step: Step = 1.0) -> Iterator[np.ndarray]:
    """Yield M = E[e eᵀ], of shape (d, d), after each of ``steps`` steps from zero.

    M ← M − η(LM + ML) + η² Σ_i π_i (φ_iᵀMφ_i + σ²/‖a_i‖²) φ_i φ_iᵀ, at O(nd²) a step.
    """
    sizes = step_sizes(step, np.arange(1, steps + 1), steps)
    if not np.all((sizes > 0) & (sizes < 2)):
        raise ValueError(f"step is {step} but the iteration converges only for steps in (0, 2); try 1")
    directions, noise = system.directions, system.sigma**2 / system.norms
    weighted = directions.T * system.probabilities
    operator, moment = weighted @ directions, np.outer(system.x, system.x)
    for size in sizes:
        residual_variances = np.vecdot(directions @ moment, directions) + noise
        half = size**2 / 2 * (weighted * residual_variances) @ directions - size * operator @ moment
        moment = moment + (half + half.T)
        yield moment


def exact_errors(
    system: RandomSystem, steps: Steps, step: Step = 1.0, u: ArrayLike | None = None
) -> xr.Dataset:
    """Return the expected errors of the last iterate, with no simulation.

    Each step costs O(nd²). Below about 1e-16‖x‖² the values may be rounding.

    Parameters
    ----------
    system : RandomSystem
    steps : int or array of int
        The step counts to report, or the last of a geometric spread.
    step : float, Decaying or FiniteHorizon
        With `FiniteHorizon`, each step count is the horizon of a run of its own.
    u : array of shape (d,), optional

    Returns
    -------
    xarray.Dataset
        Along ``step``: ``error`` E‖e‖², ``prediction_error`` E⟨φ, e⟩² for a fresh unit row φ and, given
        ``u``, ``weak_error`` E⟨u, e⟩².

    Examples
    --------
    >>> from fdakacz.theory import random_system
    >>> exact_errors(random_system(np.eye(2), [1, 1]), [1, 2, 3]).error.values
    array([1.  , 0.5 , 0.25])
    """
    counts, forms = checkpoints(steps), quadratic_forms(system, u)
    values: dict[str, list[float]] = {name: [] for name in forms}
    for run in runs(step, counts):
        wanted = set(run.tolist())
        for count, moment in enumerate(second_moments(system, run[-1], step), 1):
            if count in wanted:
                for name, form in forms.items():
                    values[name].append(max(np.sum(form @ moment * form), 0.0))
    variables = {name: ("step", values[name], {"long_name": LONG_NAMES[name]}) for name in forms}
    return xr.Dataset(variables, {"step": counts}, {"label": "exact"})
