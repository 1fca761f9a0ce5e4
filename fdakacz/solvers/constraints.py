"""Least squares under linear inequalities, by SGD with one projection (Mahdavi and others, 2012)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.optimize
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, cg

from fdakacz.sketching.checks import Matrix, Seed, as_matrix, as_vector, dense, require_count
from fdakacz.sketching.low_rank import squared_norms

from .risk import Progress, as_shares
from .solution import Solution

# A step reads every constraint, so it may as well read about as many rows. A pass takes this many steps.
_BATCH = 128
_STEPS = 100

# Enough to find the largest curvature within the factor 2 that the step sizes allow for.
_POWER_STEPS = 10

# A violation counts as rounding error below this share of the sizes of the point and the limit.
_ROUNDING = 1e-14
_REFINEMENTS = 5


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """f(w) = Σ (zᵢ·w − yᵢ)²/2 + Σ λⱼwⱼ²/2, with Hessian H."""

    rows: Matrix
    targets: np.ndarray
    penalty: np.ndarray

    def value(self, x: np.ndarray) -> float:
        return (np.sum((self.rows @ x - self.targets) ** 2) + self.penalty @ x**2) / 2

    def gradient(self, x: np.ndarray) -> np.ndarray:
        return (self.rows @ x - self.targets) @ self.rows + self.penalty * x

    def hessian(self, x: np.ndarray) -> np.ndarray:
        return (self.rows @ x) @ self.rows + self.penalty * x


def constrained_sgd(
    rows: Matrix,
    targets: Any,
    normals: Matrix,
    limits: Any,
    *,
    penalty: Any = 0.0,
    weights: Any = None,
    tolerance: float = 1e-4,
    max_passes: int = 100,
    random_state: Seed = 0,
) -> Solution:
    """Minimize mean (zᵢ·w − yᵢ)²/2 + Σ λⱼwⱼ²/2 subject to Gw ≤ h.

    Mini-batch steps, with the variance taken out by one full gradient a pass, follow a Lagrangian whose
    multipliers rise where a constraint is broken. Only the end is projected: a full gradient step from the
    last pass's average. So w meets the constraints to rounding whether or not the steps have converged.

    Whiten the problem first, even roughly: the passes needed grow with the condition number of the Hessian,
    once its diagonal is scaled to 1. If the Hessian is diagonal, the answer is exact after one pass.

    Parameters
    ----------
    rows : array or sparse matrix of shape (n, d)
    targets : array of shape (n,)
    normals : array of shape (k, d)
        G. Its rows may be many, dependent and of any lengths.
    limits : float or array of shape (k,)
        h.
    penalty : float or array of shape (d,)
        λ, which may be 0 in some coordinates or all.
    weights : array of shape (n,), optional
    tolerance : float
        The duality gap, as a share of the objective, at which the answer counts as converged.
    max_passes : int
    random_state : int or Generator

    Returns
    -------
    Solution
        ``dual`` holds the constraints' k multipliers.

    Examples
    --------
    The nearest increasing sequence:

    >>> constrained_sgd(np.eye(3), [1, 4, 2], -np.diff(np.eye(3), axis=0), 0).x
    array([1., 3., 3.])
    """
    rows = as_matrix(rows, "rows")
    count, dimension = rows.shape
    normals = dense(as_matrix(normals, "normals"))
    if normals.shape[1] != dimension:
        raise ValueError(
            f"normals has {normals.shape[1]} columns but rows has {dimension}; pass one for each"
        )
    limits, penalty = _spread(limits, len(normals), "limits"), _spread(penalty, dimension, "penalty")
    if penalty.min() < 0:
        raise ValueError(f"the least penalty is {penalty.min():g}; pass none below 0")
    require_count(max_passes, "max_passes")
    progress = Progress(tolerance)

    # From here on the Hessian has a unit diagonal, and the normals have unit length.
    roots = np.sqrt(as_shares(weights, count))
    rows = scipy.sparse.diags_array(roots) @ rows
    scales = _nonzero(np.sqrt(squared_norms(rows.T) + penalty))
    rows = as_matrix(rows * (1 / scales))
    quadratic = _Quadratic(rows, roots * as_vector(targets, count, "targets"), penalty / scales**2)
    lengths = _nonzero(np.linalg.norm(normals / scales, axis=1))
    normals, limits = normals / scales / lengths[:, None], limits / lengths

    generator = np.random.default_rng(random_state)
    point, curvature, passes = _descend(quadratic, normals, limits, tolerance, max_passes, generator)
    x, multipliers = _project(point, normals, limits)
    multipliers *= curvature
    progress.steps = passes * (count + _STEPS * _BATCH)
    progress.record(quadratic.value(x), _gap(quadratic, x, normals, limits, multipliers))
    return progress.solution(x / scales, multipliers / lengths, f"pass {passes} and one projection")


def _descend(
    quadratic: _Quadratic,
    normals: np.ndarray,
    limits: np.ndarray,
    tolerance: float,
    max_passes: int,
    generator: np.random.Generator,
) -> tuple[np.ndarray, float, int]:
    """Return the point to project, w − ∇f(w)/L, with the largest curvature L and the passes made."""
    probe: np.ndarray = generator.standard_normal((normals.shape[1],))
    for _ in range(_POWER_STEPS):
        probe = quadratic.hessian(probe / (np.linalg.norm(probe) or 1))
    curvature = max(float(np.linalg.norm(probe)), 1.0)
    norms = squared_norms(quadratic.rows)
    odds = norms / norms.sum() if norms.any() else np.full(len(norms), 1 / len(norms))
    overlap = max(np.linalg.norm(normals, 2) ** 2, 1)
    x = anchor = np.zeros(len(probe))
    multipliers = np.zeros(len(limits))
    gradient = quadratic.gradient(anchor)
    point = anchor - gradient / curvature
    for passes in range(1, max_passes + 1):
        # Condat and Vũ's rule, 1/step ≥ L/2 + rise·‖G‖², with room for the batches' noise. The multipliers
        # of nearly parallel constraints settle last, so each pass gives them more of the allowance.
        rise = passes * curvature / overlap
        step = 1 / ((1 + passes) * curvature + 2 * norms.sum() / _BATCH)
        total = np.zeros(len(x))
        for drawn in generator.choice(len(odds), (_STEPS, _BATCH), p=odds):
            batch, moved = quadratic.rows[drawn], x - anchor
            estimate = gradient + (batch @ moved / (_BATCH * odds[drawn])) @ batch + quadratic.penalty * moved
            earlier, multipliers = multipliers, np.maximum(multipliers + rise * (normals @ x - limits), 0)
            x = x - step * (estimate + (2 * multipliers - earlier) @ normals)
            total += x
        anchor = total / _STEPS
        gradient = quadratic.gradient(anchor)
        last, point = point, anchor - gradient / curvature
        # Stop if all the passes allowed, at this speed, would not change the objective by the tolerance.
        if curvature * np.sum((max_passes * (point - last)) ** 2) <= tolerance * quadratic.value(anchor):
            break
    return point, curvature, passes


def _project(point: np.ndarray, normals: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest x with Gx ≤ h, and multipliers μ ≥ 0 with x = point − Gᵀμ, for unit normals.

    This is Lawson and Hanson's reduction to non-negative least squares. Nearly parallel normals cost it
    digits, which repeating it on the violation that is left wins back.
    """
    x, multipliers = point, np.zeros(len(limits))
    unit = np.append(np.zeros(len(point)), 1)
    for _ in range(_REFINEMENTS):
        allowance = _ROUNDING * (max(np.linalg.norm(point), np.linalg.norm(x)) + np.abs(limits))
        violation = normals @ x - limits
        if (violation <= allowance).all():
            return x, multipliers
        # Half the allowance keeps two opposite inequalities from contradicting each other by rounding.
        violation -= allowance / 2
        system = np.vstack([normals.T, violation / violation.max()])
        pushes, residual = scipy.optimize.nnls(system, unit, maxiter=30 * max(system.shape))
        if residual < 1e-10:
            break
        pushes *= violation.max() / residual**2
        x, multipliers = x - pushes @ normals, multipliers + pushes
    raise ValueError("no point meets all the constraints; loosen or remove those that contradict the others")


def _gap(
    quadratic: _Quadratic, x: np.ndarray, normals: np.ndarray, limits: np.ndarray, multipliers: np.ndarray
) -> float:
    """Return f(x) less the Lagrangian's minimum: rᵀH⁻¹r/2 + μᵀ(h − Gx), with r = ∇f(x) + Gᵀμ."""
    residual = quadratic.gradient(x) + multipliers @ normals
    hessian = LinearOperator((len(x), len(x)), matvec=quadratic.hessian, dtype=float)
    with np.errstate(all="ignore"):  # A singular Hessian leaves the Lagrangian without a minimum.
        solved, failed = cg(hessian, residual, rtol=1e-6, atol=_ROUNDING * np.linalg.norm(quadratic.targets))
    return (
        np.inf if failed else abs(residual @ solved) / 2 + multipliers @ np.maximum(limits - normals @ x, 0)
    )


def _spread(values: Any, length: int, name: str) -> np.ndarray:
    return as_vector(np.full(length, values) if np.ndim(values) == 0 else values, length, name)


def _nonzero(scales: np.ndarray) -> np.ndarray:
    return np.where(scales > 0, scales, 1)
