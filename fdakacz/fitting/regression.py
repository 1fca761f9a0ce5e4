"""One response's fit from start to end: smoothing, distrust of outliers, and diagnostics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.deferred import Deferred, now
from fdakacz.fitting.few_rows import FewRows
from fdakacz.fitting.many_rows import ManyRows
from fdakacz.fitting.outliers import LOSSES, Residuals, maybe_masked, outlying, trust_in
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.rows import Rows
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Criterion, Smoothing
from fdakacz.sketching.checks import require_choice
from fdakacz.solvers.solution import Solution

# Refits stop once no row's weighted residual changes by this factor.
_REFITS, _SETTLED = 8, 1.5
_ON_TRIAL = 1e-3  # the trust in a row while it is judged by the others
_MOST_OUTLIERS = 1000  # kept for diagnostics when the rows are many

Solver = Callable[[Rows, Posterior], tuple[np.ndarray, Solution]]
_Known = tuple[np.ndarray, np.ndarray, np.ndarray]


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
    diagnostics: Diagnostics | Deferred[Diagnostics] | None = field(default=None, repr=False)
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
        weighted = _Weighted(rows.select(column), *first, rows.residuals(first[0], column))
        if loss != "squared":
            weighted = _resist(weighted, rows, column, smoothing, loss)
        coefficients, solution = solvers[column](weighted.rows, weighted.posterior)
        fit = Fit(replace(weighted.posterior, coefficients=coefficients), weighted.criterion, solution)
        if isinstance(rows, FewRows):
            yield _diagnose_all(fit, predictors, rows, column, weighted.residuals)
        else:
            yield _diagnose_some(fit, predictors, rows, column, now(weighted.residuals))


@dataclass(frozen=True, eq=False)
class _Weighted:
    """A fit to one response's ``rows``, whose weights have been multiplied by the trust in them."""

    rows: Rows
    posterior: Posterior
    criterion: Criterion
    residuals: Residuals | Deferred[Residuals]


def _resist(plain: _Weighted, rows: Rows, column: int, smoothing: Smoothing, loss: str) -> _Weighted:
    """Refit with less trust in the outliers, until that settles."""
    current = plain
    for refit in range(_REFITS):
        seen = now(current.residuals)
        wanted = trust_in(seen, current.posterior.edf, rows.targets[:, column], loss)
        if not refit and loss == "auto":
            wanted[maybe_masked(seen)] = _ON_TRIAL
        if wanted.min() == 1:
            return plain
        # A residual that already weighs less than a typical one is settled however its weight moves.
        before, after = (np.maximum(trust * seen.standardized**2, 1) for trust in (seen.trust, wanted))
        cleared = (wanted == 1) & (seen.trust < 1)
        if np.abs(np.log(after / before)).max() < np.log(_SETTLED) and not cleared.any():
            break
        trust = np.ones(seen.count)
        trust[seen.rows] = wanted
        own = rows.select(column, trust)
        ((posterior, criterion),) = own.fit(smoothing)
        current = _Weighted(own, posterior, criterion, rows.residuals(posterior, column, trust))
    return current


def _diagnose_all(
    fit: Fit, predictors: Predictors, rows: FewRows, column: int, residuals: Residuals | Deferred[Residuals]
) -> Fit:
    posterior, observed = fit.posterior, rows.original.targets[:, column]
    fitted, of_units = (
        posterior.intercept + sample.rows @ posterior.coefficients[1:]
        for sample in (rows.original, rows.sample)
    )
    within = observed - fitted - (rows.sample.targets[:, column] - of_units)[rows.units]
    known = predictors.ids[rows.shown], observed, fitted
    return replace(
        fit,
        diagnostics=Deferred(_tabulate, known, residuals, rows.units, posterior.data.count),
        group_variance=rows.sample.group_variance * posterior.noise_variance,
        scan_variance=float(within @ within / len(within)),
    )


def _diagnose_some(fit: Fit, predictors: Predictors, rows: ManyRows, column: int, seen: Residuals) -> Fit:
    flagged = outlying(seen.standardized, fit.posterior.data.count)
    worst = seen.rows[flagged][np.argsort(-np.abs(seen.standardized[flagged]))[:_MOST_OUTLIERS]]
    extra = np.setdiff1d(worst, rows.shown)
    shown = np.concatenate([rows.shown, extra])
    curves = np.vstack([rows.shown_rows, predictors.take(extra)]) if len(extra) else rows.shown_rows
    sample = Sample(curves, rows.targets[shown, column, None], rows.weights[shown])
    places = np.searchsorted(seen.rows, shown)
    diagnostics = Deferred(_tabulate_sample, predictors.ids[shown], sample, seen, places, fit.posterior)
    return replace(fit, diagnostics=diagnostics)


def _tabulate(
    known: _Known, residuals: Residuals | Deferred[Residuals], places: np.ndarray, count: float
) -> Diagnostics:
    """Join the rows' identifiers, responses and fitted values to their ``places`` among the residuals."""
    seen = now(residuals)
    standardized = seen.standardized[places]
    return Diagnostics(
        *known, standardized, seen.leverages[places], seen.trust[places], outlying(standardized, count)
    )


def _tabulate_sample(
    ids: np.ndarray, sample: Sample, seen: Residuals, places: np.ndarray, posterior: Posterior
) -> Diagnostics:
    data, design = posterior.data, posterior.data.design(sample.rows)
    known = ids, sample.targets[:, 0], data.offset + design @ posterior.coefficients
    table = _tabulate(known, seen, places, data.count)
    return replace(table, leverage=posterior.leverage(design) * sample.weights * table.trust / data.weight)
