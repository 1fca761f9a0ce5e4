"""The two systems that the Kaczmarz regressor iterates on: the textbook one, and the whitened one."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fdakacz.arrays.namespace import like, namespace, on_device, squared_lengths, to_host
from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.rows import Rows
from fdakacz.solvers.iteration import kaczmarz
from fdakacz.solvers.solution import Solution
from fdakacz.solvers.updates import MiniBatch

_TEXTBOOK: dict[str, Any] = {"order": "shuffled", "step": 1.0, "average": "tail", "passes": 50}
# The whitened run takes at least this many steps and passes. The passes are even in number, so that the
# average over the last half sees every row equally often. With two, large fits had up to 1.3 times the risk.
_STEPS, _PASSES = 20_000, 4
# The whitened system's eigenvalues stop here: such a direction is fitted to ten digits.
_STIFFEST = 40.0
# Below this share of the response's variance the noise counts as none, and a first run fits the directions
# that are sure to be fitted in full.
_NOISELESS = 1e-5
# Mini-batches in a run on a device, where each costs a few kernel launches. With fewer than the stiffest
# eigenvalue, an update would overshoot.
_DEVICE_UPDATES = 64


def iterate_textbook(
    predictors: Predictors, y: np.ndarray, weights: np.ndarray, posterior: Posterior, settings: dict[str, Any]
) -> tuple[np.ndarray, Solution]:
    """Run Kaczmarz on the centred curves' embeddings a_k, in the order in which they are stored."""
    data, embedding = posterior.data, posterior.components[0].embedding

    def system(chunk: Predictors) -> np.ndarray:
        fixed, rest = data.project(data.design(to_host(chunk.matrix())))
        return np.hstack([embedding.embed(rest), fixed @ data.fitted])

    table = predictors.map(system)
    rows, targets = table[:, :-1], y - data.offset - table[:, -1]
    # A curve equal to the mean leaves a row of rounding error, and projecting onto that would be ruinous.
    lengths = np.linalg.norm(rows, axis=1)
    rows[lengths <= (1e-10 if len(posterior.components[0].gains) else 1) * lengths.max()] = 0
    solution = kaczmarz(rows, targets, weights=weights, tolerance=None, **(_TEXTBOOK | settings))
    return data.coefficients(embedding.lift(solution.x)), _finished(solution, len(rows))


def iterate_whitened(
    rows: Rows, posterior: Posterior, settings: dict[str, Any]
) -> tuple[np.ndarray, Solution]:
    """Run Kaczmarz from zero, in the kernel whose iteration fits each direction as far as the pilot would.

    With steps that are short beside ‖z‖⁻², the iteration follows dθ/dτ = Zᵀ(y − Zθ). By τ = 1, the average
    over the last half has fitted the share f(λ) = 1 − (e^(−λ/2) − e^(−λ))/(λ/2) of a direction of ZᵀZ with
    eigenvalue λ. So the rows are scaled to make f(λ) the share h that the pilot found worth fitting. Stopping
    at τ = 1 is then the only regularization, and no direction is more than a few times slower than needed.
    """
    system = rows.whitened(posterior, _stretch)
    if (
        "step" in settings and "update" not in settings
    ):  # it is the step of a single row, which a device lacks
        system = replace(system, rows=to_host(system.rows), targets=to_host(system.targets))
    Z, xp, count = system.rows, namespace(system.rows), system.rows.shape[0]
    if not system.columns.size or not xp.any(system.targets != 0):
        nothing = Solution(np.zeros(0), 0, True, "the curves or the response do not vary")
        return posterior.data.coefficients(np.zeros(len(system.columns))), nothing
    norms = squared_lengths(Z)

    # Weighing each row by ‖z‖², in its step or its chance, makes the limit that of least squares.
    order = settings.get("order", "shuffled")
    drawn = not isinstance(order, str) or order in ("norm", "uniform")
    travel = float(xp.mean(norms) if drawn else xp.max(norms))  # the step that reaches τ = 1 in a single pass
    passes = settings.get("passes", 2 * math.ceil(max(_STEPS / count, 2 * travel, _PASSES) / 2))
    if "passes" not in settings and isinstance(settings.get("step"), float | int):
        passes = max(1, math.ceil(travel / max(settings["step"], 1e-6)))
    if on_device(Z):
        settings = {"update": MiniBatch(math.ceil(passes * count / _DEVICE_UPDATES))} | settings
    update = settings.get("update")
    step = min(travel / max(passes, 1e-6), 1.0) * (update.size if isinstance(update, MiniBatch) else 1)
    defaults: dict[str, Any] = {"step": step, "passes": passes, "average": "tail"}
    weights = None if isinstance(order, str) and order == "norm" else norms
    run = partial(kaczmarz, y=system.targets, weights=weights, tolerance=None, **(defaults | settings))
    start = np.zeros(Z.shape[1])
    if posterior.noise_variance < _NOISELESS * float(xp.mean(system.targets**2)):
        # The first large residuals spill into the weak directions, and would outweigh so little noise.
        stiff = to_host(squared_lengths(Z.T)) > _STIFFEST / 4
        start = to_host(run(A=Z * like(stiff, Z)).x)
    solution = run(A=Z, start=start)
    solution = _finished(replace(solution, x=to_host(solution.x)), count)
    return posterior.data.coefficients(system.columns @ solution.x), solution


def _stretch(shares: np.ndarray) -> np.ndarray:
    """Return the factors that turn each direction's eigenvalue h into the λ for which f(λ) = h."""
    table = np.geomspace(1e-6, _STIFFEST, 400)
    fitted = 1 + np.exp(-table / 2) * np.expm1(-table / 2) / (table / 2)
    return np.sqrt(np.interp(shares, fitted, table) / shares)


def _finished(solution: Solution, count: int) -> Solution:
    if not np.isfinite(solution.x).all():
        raise ValueError(f"the iteration diverged after {solution.steps} steps; pass a shorter step")
    if solution.converged:
        return solution
    reason = f"it took its {solution.steps:,} planned steps on {count:,} rows, which regularizes the slope"
    return replace(solution, reason=reason)
