"""The theorems, as curves against the number of steps k.

Each function refuses a system or step outside its theorem's conditions. It returns a DataArray along
``step`` that is named after the measure it speaks of, as in :func:`exact_errors`. Its ``kind`` attribute
is "bound" for an inequality, "limit" for a limit, and "rate" for an O(·) whose constant is unknown.
σ² is `RandomSystem.unit_variance`. Results without a source are from Guo, Lin and Zhou (2016).
"""

from numbers import Real

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from fdakacz.solvers.steps import Decaying, FiniteHorizon, Step, step_sizes
from fdakacz.theory.recursion import LONG_NAMES, Steps, checkpoints, runs
from fdakacz.theory.systems import RandomSystem


def strohmer_vershynin_bound(system: RandomSystem, steps: Steps) -> xr.DataArray:
    """E‖e_k‖² ≤ (1 − 1/(‖A‖_F²‖A⁻¹‖²))^k ‖x‖² (Strohmer and Vershynin, 2009).

    It needs η = 1, no noise, full column rank and probabilities ∝ ‖a‖².

    Examples
    --------
    >>> from fdakacz.theory import random_system
    >>> strohmer_vershynin_bound(random_system(np.diag([2, 1]), [1, 0], order="norm"), [1, 2]).values
    array([0.8 , 0.64])
    """
    if not np.allclose(system.probabilities, system.norms / system.norms.sum(), atol=0):
        raise ValueError("the bound needs probabilities ∝ ‖a‖²; pass order='norm', or use exponential_bound")
    if system.operator.rank < len(system.x):
        raise ValueError(
            f"A has rank {system.operator.rank} but the bound needs {len(system.x)}; use exponential_bound"
        )
    # Under these probabilities L = AᵀA/‖A‖_F², so this is a case of the general bound.
    return exponential_bound(system, steps).assign_attrs(label="Strohmer–Vershynin bound")


def exponential_bound(system: RandomSystem, steps: Steps) -> xr.DataArray:
    """E‖e_k‖² ≤ (1 − λ)^k ‖x‖², where λ is the least positive eigenvalue of L.

    It needs η = 1, no noise and x in the range of L, and allows any probabilities (Zouzias and Freris,
    2013; Gower and Richtárik, 2015).
    """
    _require_no_noise(system)
    _require_in_range(system, "x", system.x)
    k = checkpoints(steps)
    contraction = max(1 - system.operator.eigenvalues[-1], 0.0)
    return _curve("error", "bound", "exponential bound", k, contraction**k * (system.x @ system.x))


def noise_floor(system: RandomSystem, steps: Steps, step: float = 1.0) -> xr.DataArray:
    """The limit of E‖e_k‖² under a constant step in (0, 2): rank(L) · ησ²/(2 − η).

    Noise stalls the error (Needell, 2010). The formula needs rows of equal length, for which E[e eᵀ] tends
    to ησ²/(2 − η) times the identity on their span. The part of x outside the span is added.
    """
    if not isinstance(step, Real) or not 0 < step < 2:
        raise ValueError(f"step is {step} but the floor is that of a constant step in (0, 2)")
    if not np.allclose(system.norms, system.norms[0], atol=0):
        raise ValueError("the formula needs rows of equal length; exact_errors gives the floor of any rows")
    operator, k = system.operator, checkpoints(steps)
    floor = operator.rank * step * system.unit_variance / (2 - step) + operator.outside(system.x) ** 2
    return _curve("error", "limit", "noise floor", k, np.full(len(k), floor))


def averaging_rate(system: RandomSystem, steps: Steps) -> xr.DataArray:
    """The uniform average's prediction error is O(d/k), with d the rank of L (Bach and Moulines, 2013)."""
    k = checkpoints(steps)
    return _curve("prediction_error", "rate", "O(d/k)", k, system.operator.rank / k)


def converges_with_noise(step: Step) -> bool:
    """Whether E‖e_k‖² → 0 on a noisy system of full rank, in finite dimension.

    That holds exactly when η_k → 0 and Ση_k = ∞ (Lin and Zhou, 2015). Even then Σ√E‖e_k‖² = ∞.

    Examples
    --------
    >>> converges_with_noise(0.01), converges_with_noise(Decaying(1.0, 0.5))
    (False, True)
    """
    if not isinstance(step, Real | Decaying):
        raise ValueError(f"step is {step!r} but the theorem is about endless runs; pass a number or Decaying")
    return isinstance(step, Decaying)  # which admits only powers in (0, 1]


def decaying_rate(system: RandomSystem, steps: Steps, step: Decaying) -> xr.DataArray:
    """E‖e_k‖² = O(k^(−θ)) for η_k = η₁k^(−θ) with 0 < θ < 1 and x in the range of L (Lin and Zhou, 2015)."""
    if not isinstance(step, Decaying) or step.power == 1:
        raise ValueError(f"step is {step} but the rate needs Decaying(first, power) with a power below 1")
    _require_in_range(system, "x", system.x)
    k = checkpoints(steps)
    return _curve("error", "rate", f"O(k^−{step.power:.3g})", k, k ** -float(step.power))


def weak_bound(
    system: RandomSystem, steps: Steps, step: float = 1.0, *, u: ArrayLike, source: float, u_source: float
) -> xr.DataArray:
    """E⟨u, e_k⟩² ≤ ‖L^(−s₂)u‖² ‖L^(−s₁)x‖² (ηk)^(−2s₁−2s₂), with s₁ = ``source`` and s₂ = ``u_source``.

    It needs no noise, a constant η ≤ 1, and both exponents in [0, ¼]. The dimension does not enter.
    """
    _require_no_noise(system)
    k, x_norm = _weak_conditions(system, steps, step, source)
    u_norm = _source_norm(system, "u", u, u_source, limit=0.25)
    values = (u_norm * x_norm) ** 2 * (step * k) ** (-2.0 * (source + u_source))
    return _curve("weak_error", "bound", "weak bound", k, values)


def prediction_bound(system: RandomSystem, steps: Steps, step: float = 1.0, *, source: float) -> xr.DataArray:
    """E⟨φ, e_k⟩² ≤ Tr(L) ‖L^(−s₁)x‖² (ηk)^(−2s₁−½) for a fresh unit row φ, with s₁ = ``source``.

    It needs no noise, a constant η ≤ 1, and s₁ in [0, ¼]. The dimension does not enter, and Tr L = 1.
    """
    _require_no_noise(system)
    k, x_norm = _weak_conditions(system, steps, step, source)
    values = x_norm**2 * (step * k) ** (-2 * source - 0.5)
    return _curve("prediction_error", "bound", "prediction bound", k, values)


def noisy_weak_rate(
    system: RandomSystem, steps: Steps, step: float = 1.0, *, u: ArrayLike, source: float, u_source: float
) -> xr.DataArray:
    """E⟨u, e_k⟩² = O((ηk)^(−2s₁−2s₂) + σ²η^(1−2s₂)), even where E‖e_k‖² diverges.

    It is for rows that are basis vectors, as in :func:`divergence_example`. The other conditions are
    those of :func:`weak_bound`, with noise allowed.
    """
    if np.any(np.count_nonzero(system.A, axis=1) > 1):
        raise ValueError("the rate is for rows that are basis vectors; see divergence_example")
    k, _ = _weak_conditions(system, steps, step, source)
    _source_norm(system, "u", u, u_source, limit=0.25)
    values = (step * k) ** (-2.0 * (source + u_source)) + system.unit_variance * step ** (1 - 2 * u_source)
    return _curve("weak_error", "rate", "weak rate with noise", k, values)


def relaxation_bound(system: RandomSystem, steps: Steps, step: Step, *, source: float) -> xr.DataArray:
    """Bound E‖e_k‖² with noise, in any dimension, for steps whose squares sum to η₂ < 1 over the run.

    With s = ``source`` > 0, N = ‖L^(−s)x‖² s^(2s) and sums over j ≤ k, the bound is
    2‖x‖²N/(N + ‖x‖²(e Ση_j)^(2s)) + (‖x‖² + σ²) Ση_j²/(1 − η₂).
    The run ends at the last of ``steps``; with `FiniteHorizon`, each of them ends a run of its own.
    """
    if not source > 0:
        raise ValueError(f"source is {source} but the bound needs a positive exponent; try 0.5")
    smoothness = (_source_norm(system, "x", system.x, source) * source**source) ** 2
    k, size, values = checkpoints(steps), system.x @ system.x, []
    for run in runs(step, k):
        sizes = step_sizes(step, np.arange(1, run[-1] + 1), run[-1])
        sums, squares = np.cumsum(sizes)[run - 1], np.cumsum(sizes**2)[run - 1]
        if not (sizes[0] > 0 and squares[-1] < 1):
            raise ValueError(
                f"the squares of {run[-1]} steps of {step} sum to {squares[-1]:.3g} but the bound needs "
                "positive steps and a sum below 1; shorten the steps"
            )
        bias = 2 * size * smoothness / (smoothness + size * (np.e * sums) ** (2 * source)) if size else 0.0
        values.append(bias + (size + system.unit_variance) * squares / (1 - squares[-1]))
    return _curve("error", "bound", "relaxation bound", k, np.concatenate(values))


def finite_horizon_rate(system: RandomSystem, steps: Steps, step: FiniteHorizon) -> xr.DataArray:
    """E‖e_T‖² = O(T^(−rate)) at the end of a run of T steps under the rule `FiniteHorizon`."""
    if not isinstance(step, FiniteHorizon):
        raise ValueError(f"step is {step} but the rate is that of FiniteHorizon(source, capacity)")
    _require_in_range(system, "x", system.x)
    k = checkpoints(steps)
    return _curve("error", "rate", f"O(T^−{step.rate:.3g})", k, k**-step.rate)


def _curve(measure: str, kind: str, label: str, k: np.ndarray, values: np.ndarray) -> xr.DataArray:
    attributes = {"kind": kind, "label": label, "long_name": LONG_NAMES[measure]}
    return xr.DataArray(values, {"step": k}, "step", name=measure, attrs=attributes)


def _require_no_noise(system: RandomSystem) -> None:
    if system.sigma:
        raise ValueError(
            f"sigma is {system.sigma} but the bound needs no noise; see noise_floor and relaxation_bound"
        )


def _require_in_range(system: RandomSystem, name: str, vector: ArrayLike) -> None:
    if outside := system.operator.outside(vector):
        raise ValueError(
            f"{name} has a part of norm {outside:.3g} that no row sees, but must lie in the range of L; "
            "project it onto the rows' span"
        )


def _source_norm(
    system: RandomSystem, name: str, vector: ArrayLike, power: float, limit: float = np.inf
) -> float:
    if not 0 <= power <= limit:
        raise ValueError(f"the source exponent of {name} is {power} but the theorem needs it in [0, {limit}]")
    if power > 0:
        _require_in_range(system, name, vector)
    return system.operator.source_norm(vector, power)


def _weak_conditions(
    system: RandomSystem, steps: Steps, step: float, source: float
) -> tuple[np.ndarray, float]:
    """Check what the weak theorems share, and return the checkpoints and ‖L^(−source)x‖."""
    if not isinstance(step, Real) or not 0 < step <= 1:
        raise ValueError(f"step is {step} but the theorem needs a constant step in (0, 1]")
    return checkpoints(steps), _source_norm(system, "x", system.x, source, limit=0.25)
