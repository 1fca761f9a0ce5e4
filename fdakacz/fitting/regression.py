"""One response's fit from start to end: smoothing, distrust of outliers, and diagnostics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.outliers import LOSSES, maybe_masked, outlying, standardize, trust_in
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.rows import FewRows, Rows
from fdakacz.fitting.smoothing import Criterion, Smoothing
from fdakacz.sketching.checks import require_choice
from fdakacz.solvers.solution import Solution

# Refits stop once no row's weighted residual changes by this factor.
_REFITS, _SETTLED = 8, 1.5
_ON_TRIAL = 1e-3  # the trust in a row while it is judged by the others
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
    """Yield each response's fit. They share one factorization, unless outliers change the weights."""
    require_choice(loss, LOSSES, "loss")
    # A stated kernel names a known estimator, which must not change unasked.
    loss = "squared" if loss == "auto" and not smoothing.learnt else loss
    for column, first in enumerate(rows.fit(smoothing)):
        full = np.ones(len(rows.targets))
        plain = _Weighted.of(rows, column, full, rows.select(column, full), *first)
        current = plain
        for refit in range(_REFITS):
            wanted = trust_in(current.standardized, current.pull, rows.targets[:, column], loss)
            if not refit and loss == "auto":
                wanted[maybe_masked(current.standardized, current.leverages)] = _ON_TRIAL
            if wanted.min() == 1:
                current = plain
                break
            # A residual that already weighs less than a typical one is settled however its weight moves.
            before, after = (np.maximum(t * current.standardized**2, 1) for t in (current.trust, wanted))
            cleared = (wanted == 1) & (current.trust < 1)
            if np.abs(np.log(after / before)).max() < np.log(_SETTLED) and not cleared.any():
                break
            own = rows.select(column, wanted)
            current = _Weighted.of(rows, column, wanted, own, *own.fit(smoothing)[0])
        coefficients, solution = solvers[column](current.rows, current.posterior)
        fit = Fit(replace(current.posterior, coefficients=coefficients), current.criterion, solution)
        yield _diagnose(fit, predictors, rows, column, current)


@dataclass(frozen=True, eq=False)
class _Weighted:
    """A fit to one response's ``rows`` with their weights times ``trust``, and its residuals."""

    trust: np.ndarray
    rows: Rows
    posterior: Posterior
    criterion: Criterion
    standardized: np.ndarray
    leverages: np.ndarray

    @classmethod
    def of(
        cls, rows: Rows, column: int, trust: np.ndarray, own: Rows, posterior: Posterior, criterion: Criterion
    ) -> "_Weighted":
        scores, leverages = rows.studentized(posterior, column, trust)
        return cls(trust, own, posterior, criterion, standardize(scores), leverages)

    @property
    def pull(self) -> np.ndarray:
        """Each row's share of the fit if it were trusted in full."""
        return self.leverages / (self.trust * (1 - self.leverages) * self.posterior.edf)


def _diagnose(fit: Fit, predictors: Predictors, rows: Rows, column: int, weighted: _Weighted) -> Fit:
    standardized, leverages, trust = weighted.standardized, weighted.leverages, weighted.trust
    posterior, data, original = fit.posterior, fit.posterior.data, rows.original
    flagged = outlying(standardized, data.count)
    if isinstance(rows, FewRows):
        shown, units, observed = rows.shown, rows.units, original.targets[:, column]
        fitted, leverages = posterior.intercept + original.rows @ posterior.coefficients[1:], leverages[units]
        between = (
            rows.sample.targets[:, column]
            - posterior.intercept
            - rows.sample.rows @ posterior.coefficients[1:]
        )
        within = observed - fitted - between[units]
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
