"""One response's fit from start to end: smoothing, distrust of outliers, and diagnostics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.outliers import LOSSES, outlying, standardize, trust_in
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.rows import FewRows, Rows
from fdakacz.fitting.smoothing import Criterion, Smoothing
from fdakacz.sketching.checks import require_choice
from fdakacz.solvers.solution import Solution

# Refits stop once no row's weighted residual changes by this factor.
_REFITS, _SETTLED = 8, 1.5
_SHOWN_OF_MANY, _MOST_OUTLIERS = 250, 1000  # rows kept for diagnostics when there are many

Solver = Callable[[Rows, Posterior], tuple[np.ndarray, Solution]]


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The training rows, one entry each: all of them or, of many, a sample and the outliers."""

    ids: np.ndarray
    observed: np.ndarray
    fitted: np.ndarray
    studentized: np.ndarray
    leverage: np.ndarray
    trust: np.ndarray
    outlier: np.ndarray


@dataclass(frozen=True, eq=False)
class Fit:
    """What is known of one response.

    Attributes
    ----------
    group_variance : float
        The variance of the groups' random intercept, in the response's units.
    scan_variance : float
        The variance that a single scan adds to a prediction, if the fit was to means of replicates.
    """

    posterior: Posterior
    criterion: Criterion
    solution: Solution
    diagnostics: Diagnostics | None = field(default=None, repr=False)
    group_variance: float = 0.0
    scan_variance: float = 0.0

    def prediction_variance(self, rows: np.ndarray) -> np.ndarray:
        """Return the mean squared error of predicting the response of a new sample, from a new group."""
        own = self.posterior.noise_variance + self.group_variance + self.scan_variance
        return own + self.posterior.variance(self.posterior.data.design(rows))


def solve_directly(rows: Rows | None, posterior: Posterior) -> tuple[np.ndarray, Solution]:
    """Return the posterior mean."""
    return posterior.coefficients, Solution(posterior.coefficients, 0, True, "it solved the problem directly")


def fit_responses(
    predictors: Predictors, rows: Rows, smoothing: Smoothing, loss: str, solvers: list[Solver]
) -> Iterator[Fit]:
    """Yield each response's fit. They share one factorization, unless outliers change a response's weights."""
    require_choice(loss, LOSSES, "loss")
    # A stated kernel names a known estimator, which must not change unasked.
    loss = "squared" if loss == "auto" and not smoothing.learnt else loss
    for column, (posterior, criterion) in enumerate(rows.fit(smoothing)):
        trust = np.ones(len(rows.targets))
        own = rows.select(column, trust)
        for refits in range(_REFITS + 1):
            scores, leverages = rows.studentized(posterior, column, trust)
            standardized = standardize(scores)
            wanted = trust_in(standardized, rows.targets[:, column], loss)
            # A residual that already weighs less than a typical one is settled however its weight moves.
            before, after = (np.maximum(factors * standardized**2, 1) for factors in (trust, wanted))
            if refits == _REFITS or np.abs(np.log(after / before)).max() < np.log(_SETTLED):
                break
            trust, own = wanted, rows.select(column, wanted)
            ((posterior, criterion),) = own.fit(smoothing)
        coefficients, solution = solvers[column](own, posterior)
        fit = Fit(replace(posterior, coefficients=coefficients), criterion, solution)
        yield _diagnose(fit, predictors, rows, column, standardized, leverages, trust)


def _diagnose(
    fit: Fit,
    predictors: Predictors,
    rows: Rows,
    column: int,
    standardized: np.ndarray,
    leverages: np.ndarray | None,
    trust: np.ndarray,
) -> Fit:
    posterior, data, original = fit.posterior, fit.posterior.data, rows.original
    flagged = outlying(standardized, data.count)
    if isinstance(rows, FewRows):
        assert leverages is not None
        shown, units, observed = rows.shown, rows.units, original.targets[:, column]
        fitted, leverages = posterior.intercept + original.rows @ posterior.coefficients[1:], leverages[units]
        within = fitted - (posterior.intercept + rows.sample.rows @ posterior.coefficients[1:])[units]
        fit = replace(
            fit,
            group_variance=rows.sample.group_variance * posterior.noise_variance,
            scan_variance=float(within @ within / len(units)),
        )
    else:
        worst = np.flatnonzero(flagged)[np.argsort(-np.abs(standardized[flagged]))[:_MOST_OUTLIERS]]
        stride = slice(None, None, -(-len(rows.shown) // _SHOWN_OF_MANY))
        extra = np.setdiff1d(worst, rows.shown[stride])
        shown = units = np.concatenate([rows.shown[stride], extra])
        design = data.design(
            np.vstack([original.rows[stride], *([predictors.take(extra)] if len(extra) else [])])
        )
        observed, fitted = rows.targets[shown, column], data.offset + design @ posterior.coefficients
        leverages = posterior.leverage(design) * (rows.weights * trust)[shown] / data.weight
    columns = standardized[units], leverages, trust[units], flagged[units]
    return replace(fit, diagnostics=Diagnostics(predictors.ids[shown], observed, fitted, *columns))
