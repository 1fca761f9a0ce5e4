"""Responses that lie far from their fit, and how much to trust them."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

LOSSES = ("auto", "squared", "robust")

# Beyond this many standard deviations the robust loss distrusts a residual: 0.3% of normal noise.
ROBUST_LIMIT = 3.0
# The default distrusts only a residual that would alone raise the noise variance by a fifth, and no smaller
# than this. The limit grows with n, so that skewed noise still gives the mean.
GROSS_LIMIT, _GROSS_SHARE = 6.0, 0.2
# More gross residuals than this share, or than two, are the shape of the noise rather than mistakes.
_MISTAKES = 0.05
_ROUNDING = 1e-9  # what a fit to exact data may leave, as a share of the response's spread
_SUSPECT = 4.0  # standard deviations, from which a row of high leverage is set aside on trial


@dataclass(frozen=True, eq=False)
class Residuals:
    """A fit's studentized residuals, in robust standard deviations.

    Attributes
    ----------
    rows : ndarray
        The increasing numbers of the rows that are listed: all of them or, of many, those that stand out.
    standardized, leverages, trust : ndarray
        One entry for each of those. Every other row is trusted in full.
    count : int
        The number of all the rows.
    unlisted : float
        The sum of the other rows' squares.
    """

    rows: np.ndarray
    standardized: np.ndarray
    leverages: np.ndarray
    trust: np.ndarray
    count: int
    unlisted: float = 0.0


def studentize(
    residuals: np.ndarray, variances: np.ndarray, precisions: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each leave-one-out residual over its standard deviation for unit noise, and the leverages.

    ``variances`` are those of the fitted values, in a fit that weighed each row by precision × trust.
    """
    leverages = np.minimum(variances * precisions * trust, 1 - 1e-10)
    return residuals / np.sqrt((1 - leverages) * ((1 - leverages) / precisions + variances)), leverages


def standardizer(scores: np.ndarray, spread: float) -> tuple[float, float]:
    """Return the scores' median, and one over their robust standard deviation, or 0 if they have none.

    ``spread`` is that of the response, beside which the scores may be only rounding error.
    """
    centre = float(np.median(scores))
    scale = float(np.median(np.abs(scores - centre))) / NormalDist().inv_cdf(0.75)
    return centre, 1 / max(scale, _ROUNDING * spread) if scale > np.finfo(float).tiny else 0.0


def outlying(standardized: np.ndarray, count: float) -> np.ndarray:
    """Flag the residuals that normal noise would give in under 1% of samples of this size."""
    return np.abs(standardized) > NormalDist().inv_cdf(1 - 0.005 / count)


def maybe_masked(residuals: Residuals) -> np.ndarray:
    """Flag residuals that look gross but for their leverage: a learnt kernel may have bent to fit them."""
    sizes, leverages = np.abs(residuals.standardized), residuals.leverages
    return (sizes > _SUSPECT) & (sizes <= GROSS_LIMIT) & (sizes > GROSS_LIMIT * np.sqrt(1 - leverages))


def residual_limit(loss: str, count: Any) -> Any:
    """Return the size, in standard deviations, beyond which a residual among ``count`` is distrusted."""
    gross = np.maximum(GROSS_LIMIT, np.sqrt(_GROSS_SHARE * count))
    return {"auto": gross, "robust": ROBUST_LIMIT}.get(loss, np.inf)


def trust_in(residuals: Residuals, edf: float, targets: np.ndarray, loss: str) -> np.ndarray:
    """Return a factor for each listed row's weight: 1 up to a limit, and then falling as the eighth power."""
    count, standardized, trust = residuals.count, residuals.standardized, np.ones(len(residuals.rows))
    far = np.flatnonzero(np.abs(standardized) > residual_limit(loss, 0))
    if not len(far):
        return trust
    # Heavy tails make the noise variance larger than the robust scale says.
    variance = (residuals.unlisted + np.minimum(standardized**2, _GROSS_SHARE * count).sum()) / count
    # A row's share of the fit if it were trusted in full, over that of a typical row.
    leverages = residuals.leverages[far]
    pulls = np.maximum(count * leverages / (residuals.trust[far] * (1 - leverages) * edf), 1)
    ratios = residual_limit(loss, variance * count / pulls) / np.abs(standardized[far])
    factors = np.clip(ratios, 1e-3, 1) ** 8
    trust[far] = factors * pulls ** (factors - 1)  # a distrusted row also loses its extra pull
    if loss == "auto" and (mistakes := np.count_nonzero(ratios < 1)):
        # Where most responses are one value, such as zero, the others are the signal.
        shaped = mistakes > max(2, _MISTAKES * count) or np.mean(targets == np.median(targets)) > 0.5
        return np.ones(len(trust)) if shaped else trust
    return trust
