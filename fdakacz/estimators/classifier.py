"""Linear classification of curves."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fdakacz import solvers
from fdakacz.arrays.linalg import require_factorable
from fdakacz.arrays.namespace import Array, to_host
from fdakacz.arrays.threads import blas_threads_for
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.responses import Outputs, as_groups, as_weights, per_sample, refuse_leak
from fdakacz.estimators.linear import LinearModel, MatchedScore
from fdakacz.estimators.regressor import seed_of
from fdakacz.fitting.classification import Margins
from fdakacz.fitting.rows import training_rows
from fdakacz.fitting.sketches import ReducedSmoothing, as_reduction, reduced
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.sketching.checks import require_choice
from fdakacz.solvers.losses import LOSSES
from fdakacz.solvers.solution import Solution

# SGD's own limit is too low here: the intercept's wide prior alone takes it a hundred passes.
_MOST_PASSES = 1000


class FunctionalClassifier(MatchedScore, ClassifierMixin, LinearModel):
    """Classify by the score m = α + ∫Xβ, which minimizes mean ℓ(m, y) + λ‖β‖²_K/2 for labels y = ±1.

    With more than two classes, each has its own score against the rest, and the highest wins. By default K
    is learnt by a least-squares fit to the labels, as in :class:`PenalizedRegressor`, and λ maximizes the
    logistic model's marginal likelihood, in Laplace's approximation. That costs about two regressions for
    each score, and keeps the slope finite when the classes are separable.

    Parameters
    ----------
    kernel : kernel, function k(s, t), or dict of them by curve, optional
    penalty : "auto" or float
        λ, for the domain mapped to [0, 1]. A value needs a stated norm, so with one the default kernel is
        ``Sobolev(2)``.
    loss : {"logistic", "hinge", "squared_hinge", "squared"}
        As in :func:`fdakacz.solvers.sdca`. Only "logistic" gives probabilities.
    class_weight : "balanced" or dict, optional
        Factors for the weights of each class's samples. "balanced" gives every class the same total.
    solver : {"newton", "sdca", "sgd"}
        What minimizes the risk once λ is chosen. The last two slow down as λ falls, and warn if they stop
        short.
    reduction : int or Reduction, optional
        Work in this many random dimensions, for very fine grids and images; see :class:`PenalizedRegressor`.
    grid : array of shape (p,), a pair of them, or a dict of either by curve, optional
        The points of an unlabelled X; by default they are even on [0, 1]. A labelled X is moved to them.
    random_state : int, Generator or None

    Attributes
    ----------
    classes_ : ndarray
    slope_ : Slope or Slopes
        With two classes, the slope of the second one's score. With more, a slope for each class.
    slopes_, intercept_, coef_
        As in :class:`PenalizedRegressor`.
    penalty_ : float or ndarray
        λ. For a learnt kernel it is relative to the least-squares fit's.
    solution_ : Solution or list of them
        How and why the solver stopped.

    Examples
    --------
    >>> import fdakacz as fk
    >>> weather = fk.load_dataset("weather")
    >>> model = FunctionalClassifier().fit(weather.temperature, weather.region)
    >>> model.slope_["Pacific"]
    <Slope on day from 0.5 to 364.5 (365 points)>
    >>> model.predict_proba(weather.temperature).shape
    (35, 4)
    """

    _dimension = "class"

    def __init__(
        self,
        kernel: Any = None,
        penalty: float | str = "auto",
        *,
        loss: str = "logistic",
        class_weight: Any = None,
        solver: str = "newton",
        reduction: Any = None,
        grid: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.penalty = penalty
        self.loss = loss
        self.class_weight = class_weight
        self.solver = solver
        self.reduction = reduction
        self.grid = grid
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Estimate each score's intercept and slope.

        Parameters
        ----------
        X : array, DataFrame, DataArray, Dataset or scikit-fda object
            One curve or image per row. A Dataset may hold several curves and scalar covariates.
        y : array of shape (n,)
            The class labels.
        sample_weight : array of shape (n,), optional
            A whole weight counts as that many copies of the row.
        groups : array of shape (n,), optional
            The specimen or subject of each row. Rows of one group count as less evidence than independent
            ones when the kernel and the penalty are chosen.
        """
        predictors, seed = Predictors.for_fit(X, self.grid), seed_of(self.random_state)
        classes, codes = as_labels(y, predictors)
        weights = self._weigh(classes, codes, as_weights(sample_weight, predictors))
        smoothing, units = self._smoothing(seed), as_groups(groups, predictors)
        scored = range(len(classes)) if len(classes) > 2 else [1]
        with blas_threads_for(len(predictors), predictors.layout.width):
            fits = [
                self._against_rest(
                    predictors, np.where(codes == k, 1.0, -1.0), weights, units, smoothing, seed
                )
                for k in scored
            ]
        penalties, solutions = zip(*fits, strict=True)
        if stopped := [solution.reason for solution in solutions if not solution.converged]:
            remedy = "the default solver and recovery, or a larger penalty"
            warnings.warn(f"{stopped[0]}; use {remedy}", ConvergenceWarning, stacklevel=2)
        self.n_filled_, single = predictors.report_gaps(), len(scored) == 1
        table = np.column_stack([solution.x for solution in solutions])
        outputs = Outputs(tuple(classes[scored].tolist()), ("",) * len(scored), single)
        self._adopt(predictors.layout, outputs, table[1:], table[0])
        self.classes_ = classes
        self.penalty_ = penalties[0] if single else np.array(penalties)
        self.solution_ = solutions[0] if single else list(solutions)
        return self

    def decision_function(self, X: Any) -> Any:
        """Return the scores α + ∫Xβ: of shape (n,) for two classes, and else (n, classes)."""
        predictors = self._predictors(X)
        return self._labelled(self._linear(predictors), X, predictors)

    def predict(self, X: Any) -> Any:
        """Return the class with the highest score."""
        predictors = self._predictors(X)
        best = self.classes_[to_host(self._class_scores(predictors)).argmax(axis=1)]
        return self._labelled(best, X, predictors, Outputs(("class",)))

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Any) -> Any:
        """Return each class's probability, of shape (n, classes), in proportion to its odds exp(α + ∫Xβ)."""
        predictors = self._predictors(X)
        scores = self._class_scores(predictors)
        xp = array_namespace(scores)
        odds = xp.exp(scores - xp.max(scores, axis=1, keepdims=True))
        outputs = Outputs(tuple(self.classes_.tolist()), ("",), single=False)
        return self._labelled(odds / xp.sum(odds, axis=1, keepdims=True), X, predictors, outputs)

    def _class_scores(self, predictors: Predictors) -> Array:
        scores = self._linear(predictors)
        return scores if scores.ndim == 2 else array_namespace(scores).stack([0 * scores, scores], axis=1)

    def _smoothing(self, seed: int) -> Smoothing:
        """Check the settings, and return those of the least-squares pilot."""
        require_choice(self.loss, LOSSES, "loss")
        require_choice(self.solver, ("newton", "sdca", "sgd"), "solver")
        if not (0 < self.penalty < np.inf if isinstance(self.penalty, Real) else self.penalty == "auto"):
            raise ValueError(f"penalty is {self.penalty!r} but must be a positive number or 'auto'")
        if self.reduction is not None and self.solver != "newton":
            raise ValueError(f"a reduction has its own solver, so leave out solver={self.solver!r}")
        pilot = Smoothing(self.kernel, "reml" if self.penalty == "auto" else self.penalty, free=False)
        return reduced(pilot, as_reduction(self.reduction), seed)

    def _weigh(self, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        chosen, names = self.class_weight, classes.tolist()
        if isinstance(chosen, dict):
            factors = np.array([chosen.get(name, 1) for name in names], dtype=float)
            # A fold may lack a class, so a stray name is wrong only beside a missing one.
            misnamed = set(chosen) - set(names) and set(names) - set(chosen)
            if misnamed or not 0 <= factors.min() <= factors.max() < np.inf:
                raise ValueError(f"class_weight is {chosen} but must give weights of 0 or more to {names}")
            weights = weights * factors[codes]
        elif chosen is not None:
            require_choice(chosen, ("balanced",), "class_weight, unless a dict,")
            weights = weights / np.maximum(np.bincount(codes, weights), np.finfo(float).tiny)[codes]
        if len(np.unique(codes[weights > 0])) < 2:
            raise ValueError(
                f"only one class of {names} has any weight, but at least 2 must; pass more classes"
            )
        return weights

    def _against_rest(
        self,
        predictors: Predictors,
        signs: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
        smoothing: Smoothing,
        seed: int,
    ) -> tuple[float, Solution]:
        chosen = self.penalty == "auto"
        rows = training_rows(predictors, signs[:, None], weights, groups if chosen else None, smoothing, seed)
        ((pilot, criterion),) = rows.fit(smoothing)
        margins = Margins.of(predictors, pilot, smoothing.learnt, signs, weights)
        own = 1.0 if smoothing.learnt else criterion.chosen
        penalty = float(margins.choose_penalty(self.loss, own) if chosen else self.penalty)
        if isinstance(smoothing, ReducedSmoothing) and not smoothing.learnt:
            require_factorable(len(predictors), predictors.layout.width)
            recover = partial(solvers.solve_reduced, reduction=smoothing.reduction, random_state=seed)
            solution = margins.solve_embedded(recover, self.loss, penalty, predictors, pilot)
        else:
            drawn = {} if self.solver == "newton" else {"random_state": seed, "max_passes": _MOST_PASSES}
            solution = margins.solve(partial(getattr(solvers, self.solver), **drawn), self.loss, penalty)
        return penalty, replace(solution, history={}, dual=None)


def as_labels(y: Any, predictors: Predictors) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes in order, and each sample's as a number from 0."""
    import pandas as pd

    if y is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None")
    refuse_leak((str(getattr(y, "name", "")),), predictors)
    labels = column_or_1d(per_sample(y, predictors, "y", table=True), warn=True)
    if (missing := pd.isna(labels) | np.isin(labels.astype(str), ["", "inf", "-inf"])).any():
        raise ValueError(
            f"the class of sample {predictors.ids[missing.argmax()]} is NaN, infinite or empty; drop it"
        )
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)
