"""What the Kaczmarz and the penalized regressor share: fitting, intervals, and the account of a fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fdakacz.arrays.namespace import to_host
from fdakacz.arrays.threads import blas_threads_for
from fdakacz.curves.peers import Peers
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import Outputs, as_groups, as_responses, as_weights
from fdakacz.curves.terms import Layout, Term
from fdakacz.estimators.linear import LinearModel, MatchedScore
from fdakacz.estimators.summary import Summary, summarize
from fdakacz.fitting.deferred import Deferred, now
from fdakacz.fitting.novelty import Novelty, extrapolation
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.regression import Fit, Solver, fit_responses
from fdakacz.fitting.rows import training_rows
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.rkhs.slope import check_level

if TYPE_CHECKING:
    import pandas as pd


class SlopeRegressor(MatchedScore, RegressorMixin, LinearModel):
    """A regression Y = α + ∫Xβ + ε that knows its own uncertainty."""

    novelty_: Novelty | Deferred[Novelty]
    grid: Any
    loss: str
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.three_d_array = True
        return tags

    def _smoothing(self) -> Smoothing:
        raise NotImplementedError

    def _solver(self, predictors: Predictors, y: np.ndarray, weights: np.ndarray, seed: int) -> Solver:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Estimate the intercept and the slope.

        Parameters
        ----------
        X : array, DataFrame, DataArray, Dataset or scikit-fda object
            One curve or image per row. A Dataset may hold several curves and scalar covariates.
        y : array of shape (n,) or (n, responses)
        sample_weight : array of shape (n,), optional
            A whole weight counts as that many copies of the row.
        groups : array of shape (n,), optional
            The specimen or subject of each row. If its rows share a response, their mean is fitted;
            otherwise they share a random intercept.
        """
        predictors = Predictors.for_fit(X, self.grid)
        targets, outputs = as_responses(y, predictors)
        weights, codes = as_weights(sample_weight, predictors), as_groups(groups, predictors)
        smoothing, seed = self._smoothing(), seed_of(self.random_state)
        fits: list[Fit] = []
        with blas_threads_for(len(predictors), predictors.layout.width):
            # Each response has its own dependence within groups, and so its own factorization.
            for own in [targets] if codes is None else np.hsplit(targets, targets.shape[1]):
                rows = training_rows(predictors, own, weights, codes, smoothing, seed)
                solvers = [self._solver(predictors, column, weights, seed) for column in own.T]
                fits += fit_responses(predictors, rows, smoothing, self.loss, solvers)
        self.n_filled_ = predictors.report_gaps()
        self._adopt_fits(predictors.layout, outputs, fits, rows.typical)
        return self

    def _adopt_fits(self, layout: Layout, outputs: Outputs, fits: list[Fit], typical: np.ndarray) -> None:
        coefficients = np.column_stack([fit.posterior.coefficients[1:] for fit in fits])
        self._adopt(layout, outputs, coefficients, np.array([fit.posterior.intercept for fit in fits]))
        self.fits_, self.novelty_ = fits, Deferred(Novelty.of, typical, layout)

    def _predictors(self, X: Any) -> Predictors:
        predictors = super()._predictors(X)
        pairs = zip(predictors.curves, self.layout_.spans, strict=True)
        curves = tuple(
            replace(each, peers=Peers(partial(self._training_curves, span))) for each, span in pairs
        )
        return replace(predictors, curves=curves)

    def _training_curves(self, span: slice) -> tuple[np.ndarray, np.ndarray]:
        data = self.fits_[0].posterior.data
        return data.centre[span], data.unprojected()[:, 1:][:, span] / np.sqrt(data.count)

    def predict(self, X: Any) -> Any:
        """Return α + ∫Xβ, of shape (n,) or (n, responses). Curves on another grid are aligned first."""
        predictors = self._predictors(X)
        return self._labelled(self._linear(predictors), X, predictors)

    def predict_interval(self, X: Any, level: float = 0.95) -> Any:
        """Return limits that hold a new sample's response with probability ``level``.

        The shape is (n, 2), or (n, responses, 2).
        """
        from scipy.special import stdtrit

        check_level(level)
        predictors, fits = self._predictors(X), self.fits_
        variances = predictors.map(partial(_prediction_variances, fits))
        half = np.sqrt(variances) * [stdtrit(fit.posterior.residual_dof, (1 + level) / 2) for fit in fits]
        centre = to_host(self._linear(predictors))
        limits = centre[..., None] + half.reshape(centre.shape)[..., None] * [-1, 1]
        return self._labelled(limits, X, predictors, limit=["lower", "upper"])

    def novelty(self, X: Any) -> np.ndarray:
        """Return each curve's distance from the training curves: above 1 is far outside them."""
        predictors = self._predictors(X)
        return predictors.map(partial(_novelty, now(self.novelty_), [fit.posterior for fit in self.fits_]))

    def summary(self, response: str | int = 0) -> Summary:
        """Return an account of the fit that prints itself: for one response, if there are several."""
        column = self._column(response)
        name, units = self.outputs_.names[column], self.outputs_.units[column]
        return summarize(type(self).__name__, self.fits_[column], self.layout_, name, units, self.n_filled_)

    def diagnostics(self, response: str | int = 0) -> "pd.DataFrame":
        """Return the training samples' fitted values, studentized residuals, leverages and outlier flags."""
        import pandas as pd

        column = self._column(response)
        if (diagnostics := now(self.fits_[column].diagnostics)) is None:
            raise ValueError("a streamed or sketched fit has no diagnostics; compare predict(X) with y")
        columns = dict(vars(diagnostics))
        return pd.DataFrame(columns, pd.Index(columns.pop("ids"), name="sample"))

    def plot_diagnostics(self, response: str | int = 0, ax: Any = None) -> Any:
        """Draw observed against fitted, residuals, leverage and the penalty's criterion on four axes."""
        from fdakacz.plots.diagnostics import plot_diagnostics

        column = self._column(response)
        labels = self.outputs_.names[column], self.outputs_.units[column]
        return plot_diagnostics(self.diagnostics(response), self.fits_[column].criterion, *labels, ax=ax)

    @property
    def penalty_(self) -> Any:
        """λ in (1/n)Σ(y − α − ∫Xβ)² + λJ(β), with the domain mapped to [0, 1]. One for each response."""
        return self._per_response([fit.criterion.chosen for fit in self.fits_])

    @property
    def solution_(self) -> Any:
        """How and why the solver stopped. One for each response."""
        return self._per_response([fit.solution for fit in self.fits_])

    def _per_response(self, values: list[Any]) -> Any:
        return values[0] if self.outputs_.single else np.array(values)

    def _column(self, response: str | int) -> int:
        check_is_fitted(self, "layout_")
        names = self.outputs_.names
        if response not in (*names, *range(len(names))):
            raise ValueError(f"response is {response!r} but must be one of {list(names)}, or its position")
        return names.index(response) if isinstance(response, str) else response

    def _errors(self, term: Term, span: slice, column: int) -> Callable[[], Iterator[np.ndarray]]:
        return partial(_slope_errors, self.fits_[column].posterior, span, term.grid.weights)


def seed_of(random_state: Any) -> int:
    """Return an integer seed for an integer, None, or either of NumPy's generators."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    source = (
        random_state
        if isinstance(random_state, np.random.RandomState)
        else np.random.default_rng(random_state)
    )
    return int.from_bytes(source.bytes(4))


def _slope_errors(posterior: Posterior, span: slice, weights: np.ndarray) -> Iterator[np.ndarray]:
    return (block[:, 1:][:, span] / weights for block in posterior.errors())


def _prediction_variances(fits: list[Fit], chunk: Predictors) -> np.ndarray:
    rows = to_host(chunk.matrix())
    coefficients = np.column_stack([fit.posterior.coefficients[1:] for fit in fits])
    pairs = zip(chunk.curves, chunk.layout.spans, strict=True)
    gaps = sum(curves.gap_variances(coefficients[span]) for curves, span in pairs)
    return gaps + np.column_stack([fit.prediction_variance(rows) for fit in fits])


def _novelty(novelty: Novelty, posteriors: list[Posterior], chunk: Predictors) -> np.ndarray:
    rows = to_host(chunk.matrix())
    return np.max([novelty(rows), *(extrapolation(posterior, rows) for posterior in posteriors)], axis=0)
