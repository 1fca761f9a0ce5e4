"""Fits from a random sketch: of the grid points when they are very many, or of the curves when they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from fdakacz.arrays.linalg import orthonormal
from fdakacz.curves.curves import Curves
from fdakacz.curves.grid import Grid
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.rows import Rows
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Criterion, Smoothing
from fdakacz.sketching.checks import require_choice, require_count
from fdakacz.sketching.projections import PROJECTIONS, random_projection
from fdakacz.sketching.sampling import DISTRIBUTIONS, row_sketch
from fdakacz.solvers.recovery import Reduction, solve_reduced
from fdakacz.solvers.solution import Solution


def as_reduction(reduction: Any) -> Reduction | None:
    """Return the user's ``reduction``, of which a whole number is the size."""
    if reduction is None or isinstance(reduction, Reduction):
        return reduction
    if not isinstance(reduction, Integral) or isinstance(reduction, bool):
        raise ValueError(f"reduction is {reduction!r} but must be a number of dimensions or a Reduction")
    return Reduction(int(reduction))


def reduced(smoothing: Smoothing, reduction: Reduction | None, random_state: int) -> Smoothing:
    """Return the same choices, to be made in the reduction's few dimensions if there is one."""
    if reduction is None:
        return smoothing
    if smoothing.learnt and reduction.recovery != "subspace":
        raise ValueError(f"{reduction.recovery} recovery needs a stated kernel; pass kernel=Sobolev(1), say")
    return ReducedSmoothing(**vars(smoothing), reduction=reduction, random_state=random_state)


@dataclass(frozen=True)
class ReducedSmoothing(Smoothing):
    """Choose the kernel and the penalty for QQᵀX, with Q a basis of the m columns XAᵀ of a projection.

    The rows keep their full resolution, but only m of them are left to embed and factor.
    """

    reduction: Reduction = field(default_factory=Reduction)
    random_state: int = 0

    def fit(
        self, data: Compressed, layout: Layout, samples: Callable[[], Iterable[Sample]] | None = None
    ) -> Iterator[tuple[Posterior, Criterion]]:
        if len(data.factor) > self.reduction.size * len(layout.terms):
            basis = orthonormal(np.hstack([self._range(data.factor[:, 1:][:, s]) for s in layout.spans]))
            within = basis.T @ data.targets
            beyond = np.linalg.qr(data.targets - basis @ within, mode="r")
            factor = np.vstack([basis.T @ data.factor, np.zeros((len(beyond), data.factor.shape[1]))])
            data = replace(data, factor=factor, targets=np.vstack([within, beyond]))
        return super().fit(data, layout, samples)

    def _range(self, curves: np.ndarray) -> np.ndarray:
        kind, size = self.reduction.projection, self.reduction.size
        sketch = random_projection(kind, size, curves.shape[1], random_state=self.random_state).apply(curves)
        # One power step, without which white noise would blur the weaker directions.
        return orthonormal(curves @ (orthonormal(sketch).T @ curves).T)

    def recover(self, rows: Rows, posterior: Posterior) -> tuple[np.ndarray, Solution]:
        """Return the coefficients of the full problem, at a stated kernel and the posterior's penalty."""
        data = rows.compress()
        if (null_space := posterior.data.fixed[:, data.fixed.shape[1] :]).size:
            data = data.unpenalize(null_space)
        (part,) = posterior.components
        solution = solve_reduced(
            part.embedding.embed(data.factor),
            data.targets[:, 0],
            self.reduction,
            penalty=part.penalty / len(data.factor),
            random_state=self.random_state,
        )
        coefficients = data.coefficients(part.embedding.lift(solution.x))
        return coefficients, replace(solution, x=coefficients, dual=None)


@dataclass(frozen=True)
class RowSketch:
    """Fit ``size`` random mixtures of the curves in place of them all: sketched least squares.

    The fit is about as accurate as one to that many curves, and its bands and intervals are as wide.

    Attributes
    ----------
    size : int
    kind : {"sparse", "gaussian", "fast", "uniform", "norm", "leverage", "root_leverage"}
        A projection or a sampling distribution; see :func:`fdakacz.sketching.row_sketch`. The last three
        rescale the rows that they draw, which makes the bands approximate.

    Examples
    --------
    >>> import fdakacz as fk
    >>> meat = fk.load_dataset("tecator")
    >>> model = fk.PenalizedRegressor(reduction=RowSketch(100)).fit(meat.absorbance, meat.fat)
    >>> model.score(meat.absorbance, meat.fat) > 0.9
    True
    """

    size: int = 4000
    kind: str = "sparse"

    def __post_init__(self) -> None:
        require_count(self.size, "size", least=2)
        require_choice(self.kind, PROJECTIONS + DISTRIBUTIONS, "kind")

    def mix(
        self, predictors: Predictors, targets: np.ndarray, weights: np.ndarray, random_state: int
    ) -> tuple[Predictors, np.ndarray]:
        """Return rows and responses with the mean, covariance and noise level of the real ones."""
        layout, rows, shares = predictors.layout, predictors.take(), weights / weights.sum()
        table = np.hstack([rows, targets])
        first = table[0].copy()
        table -= first  # so that a constant column becomes exactly zero
        mean = shares @ table
        table -= mean
        table *= np.sqrt(self.size * shares)[:, None]
        table = row_sketch(table, self.kind, self.size, random_state=random_state).apply(table.T).T
        table += first + mean
        curves = []
        for term, span in zip(layout.terms, layout.spans, strict=True):
            ordered = Grid(tuple(replace(axis, stored=axis.points) for axis in term.grid.axes))
            curves.append(Curves(table[:, span], ordered, term.grid))
        covariates = table[:, : layout.spans[0].start]
        return Predictors(layout, tuple(curves), covariates, np.arange(len(table))), table[:, layout.width :]
