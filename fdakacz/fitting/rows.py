"""Training rows as a fit reads them: held in memory, or read in chunks because they are many."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fdakacz.arrays.namespace import Array, like, to_host
from fdakacz.curves.predictors import Predictors
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed, effective_count
from fdakacz.fitting.dependence import comparable_rows, independent_units, replicate_scale
from fdakacz.fitting.outliers import GROSS_LIMIT, standardize, studentize
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.reduction import Reduced, reduce_and_fit
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Criterion, Smoothing
from fdakacz.solvers.moments import Moments

# Rows are many once there are this many, and twice as many as columns: then no single row has much
# leverage, and a few copies cannot make a fit interpolate. Past the second number they are many anyway.
_MANY, _ALWAYS_MANY = 4000, 10_000
# Up to this many entries, rows that repeat a few specimens are read into memory, however many they are.
_MERGEABLE = 20_000_000
_PILOT = 1000  # rows drawn at random from many
# The largest matrix that an exact fit may factor, in entries. It needs about five such, or 16 GB.
MOST_ENTRIES = 400_000_000
# So many probes estimate the leverage of each of many rows. It is then worked out for those above this
# multiple of the mean, or above this value.
_PROBES, _ODD, _HIGH = 3, 30, 0.05
# Each direction costs a share of a pass, and one fitted less than this adds 1e-5 σ²/n of risk.
_UNFITTED = 3e-3
_CHUNK = 2000  # rows, when a criterion has to read them again


@dataclass(frozen=True, eq=False)
class Whitened:
    """The system that Kaczmarz runs on: ``rows`` = weighted design @ ``columns``, and its ``targets``."""

    rows: Array
    targets: np.ndarray
    columns: np.ndarray


Stretch: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""From the share of each direction that is fitted, the factor by which to scale it."""


@dataclass(frozen=True, eq=False)
class FewRows:
    """Rows in memory, merged into units.

    Attributes
    ----------
    original : Sample
        The user's rows of positive weight, which have the numbers ``shown``.
    units : ndarray
        The unit of each.
    sample : Sample
        The units.
    """

    layout: Layout
    shown: np.ndarray
    original: Sample
    units: np.ndarray
    sample: Sample

    @classmethod
    def of(cls, layout: Layout, shown: np.ndarray, original: Sample, smoothing: Smoothing) -> "FewRows":
        return cls(layout, shown, original, *independent_units(original, layout, smoothing))

    @property
    def targets(self) -> np.ndarray:
        return self.sample.targets

    @property
    def distinct(self) -> np.ndarray:
        """One of the user's rows from each unit. Unlike a mean of scans, it is as noisy as a new one."""
        return self.original.rows[np.unique(self.units, return_index=True)[1]]

    def select(self, column: int, trust: np.ndarray) -> "FewRows":
        """Return the rows with one response, and each unit's weight times its ``trust``."""
        sample = replace(self.sample.response(column), weights=self.sample.weights * trust)
        return replace(self, original=self.original.response(column), sample=sample)

    def compress(self) -> Compressed:
        return self.sample.compress(self.layout)

    def fit(self, smoothing: Smoothing) -> list[tuple[Posterior, Criterion]]:
        return list(smoothing.fit(self.compress(), self.layout, lambda: [self.sample]))

    def studentized(
        self, posterior: Posterior, column: int, trust: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each unit's studentized residual, up to a common scale, and its leverage."""
        sample, data = self.sample, posterior.data
        design = data.design(sample.rows)
        residuals = sample.targets[:, column] - data.offset - design @ posterior.coefficients
        precisions = 1 / (data.weight / sample.weights + sample.group_variance)
        return studentize(residuals, posterior.leverage(design), precisions, trust)

    def whitened(self, posterior: Posterior, stretch: Stretch) -> Whitened:
        """Return the system of a single response in the posterior's basis."""
        data, (columns, leverages) = posterior.data, posterior.basis()
        columns, design = columns * stretch(leverages), data.design(self.sample.rows)
        targets = self.sample.targets - data.offset - design @ (data.fixed @ data.fitted)
        table = self.sample.whiten(np.hstack([design @ columns, targets])) / np.sqrt(data.weight)
        return Whitened(table[:, :-1], table[:, -1], columns)


@dataclass(frozen=True, eq=False)
class ManyRows:
    """Rows that are read in chunks, from wherever they are. Each is a unit of its own."""

    predictors: Predictors
    targets: np.ndarray
    weights: np.ndarray
    random_state: int
    # What the last fit kept of its passes, if it reduced the curves.
    reduced: list[Reduced] = field(default_factory=list)

    @cached_property
    def shown(self) -> np.ndarray:
        """The numbers of the pilot's rows."""
        usable = np.flatnonzero(self.weights)
        drawn = np.random.default_rng(self.random_state).choice(len(usable), min(_PILOT, len(usable)), False)
        return usable[np.sort(drawn)]

    @cached_property
    def original(self) -> Sample:
        return self._sample(self.shown)

    def select(self, column: int, trust: np.ndarray) -> "ManyRows":
        """Return the rows with one response, and each weight times its ``trust``."""
        kept = [reduced.response(column) for reduced in self.reduced if trust.min() == 1]
        return replace(self, targets=self.targets[:, [column]], weights=self.weights * trust, reduced=kept)

    def compress(self) -> Compressed:
        """Return the exact problem, by reading all the rows into memory."""
        usable, layout = np.flatnonzero(self.weights), self.predictors.layout
        require_factorable(len(usable), layout.width)
        return self._sample(usable).compress(layout)

    def fit(self, smoothing: Smoothing) -> list[tuple[Posterior, Criterion]]:
        layout, count = self.predictors.layout, int(np.count_nonzero(self.weights))
        outcome = reduce_and_fit(self.predictors, self.targets, self.weights, self.original, smoothing)
        self.reduced[:] = outcome[1:] if outcome else []
        if outcome:
            return outcome[0]
        if count < layout.width:
            data = self.compress()
        else:
            require_factorable(layout.width, layout.width)
            data = Compressed.from_moments(
                moments(self.predictors, self.targets, self.weights),
                layout,
                effective_count(self.weights, layout),
            )
        chunks = np.split(usable := np.flatnonzero(self.weights), range(_CHUNK, len(usable), _CHUNK))
        return list(smoothing.fit(data, layout, lambda: map(self._sample, chunks)))

    def studentized(
        self, posterior: Posterior, column: int, trust: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's studentized residual, up to a common scale, and its leverage.

        Leverages are taken as average, except for rows that a large residual or a few random probes of the
        fit's error single out. A row of no weight has a residual of NaN.
        """
        data, probes = posterior.data, posterior.probes(_PROBES)[1:]
        if self.reduced and trust.min() == 1:
            (reduced,) = self.reduced
            residuals = reduced.residuals[:, column]
            probes = reduced.loadings @ probes
            echoes = (
                to_host(reduced.scores @ like(probes, reduced.scores))
                - data.centre @ reduced.directions @ probes
            )
        else:
            both = np.column_stack([posterior.coefficients[1:], probes])
            products = to_host(self.predictors.map(lambda chunk: chunk.dot(both)))
            residuals = self.targets[:, column] - posterior.intercept - products[:, 0]
            echoes = products[:, 1:] - data.centre @ probes
        precisions, typical = self.weights / data.weight, posterior.edf / data.count
        scores = np.where(precisions > 0, residuals * np.sqrt(precisions), np.nan)
        oddness = np.einsum("ij,ij->i", echoes, echoes) * precisions / (_PROBES * min(_ODD * typical, _HIGH))
        oddness = np.maximum(oddness, np.abs(standardize(scores)) / GROSS_LIMIT)
        odd, leverages = np.flatnonzero(oddness > 1), typical * trust
        if len(odd):
            odd = np.sort(odd[np.argsort(-oddness[odd])[:_PILOT]])
            design = data.design(self.predictors.take(odd))
            exact = self.targets[odd, column] - data.offset - design @ posterior.coefficients
            scores[odd], leverages[odd] = studentize(
                exact, posterior.leverage(design), precisions[odd], trust[odd]
            )
        return scores, leverages

    def whitened(self, posterior: Posterior, stretch: Stretch) -> Whitened:
        """Return the system of a single response in the posterior's basis, without a pass if it can."""
        data, roots = posterior.data, np.sqrt(self.weights / posterior.data.weight)
        reduced = next((reduced for reduced in self.reduced if reduced.holds(posterior)), None)
        columns, leverages = posterior.basis(_UNFITTED, reduced.restrict if reduced else None)
        columns = columns * stretch(leverages)

        def project(matrix: np.ndarray) -> Array:
            if reduced:
                rows = reduced.scores @ like(reduced.loadings @ matrix[1:], reduced.scores)
            else:
                rows = self.predictors.map(lambda chunk: chunk.dot(matrix[1:]))
            rows += like(matrix[0] - data.centre @ matrix[1:], rows)
            if (roots != 1).any():
                rows *= like(roots[:, None], rows)
            return rows

        targets = roots * (self.targets[:, 0] - data.offset)
        if data.fixed.shape[1] > 1:  # the intercept alone is already taken out
            targets -= to_host(project(data.fixed @ data.fitted))[:, 0]
        return Whitened(project(columns), targets, columns)

    def _sample(self, rows: np.ndarray) -> Sample:
        return Sample(self.predictors.take(rows), self.targets[rows], self.weights[rows])


Rows: TypeAlias = FewRows | ManyRows


def moments(predictors: Predictors, targets: np.ndarray, weights: np.ndarray) -> Moments:
    """Return the moments of the rows and responses, in one pass."""
    return predictors.fold(
        lambda chunk, *rest: Moments.of(chunk.matrix(), *rest), operator.add, targets, weights
    )


def require_factorable(height: int, width: int) -> None:
    """Raise before a matrix too large to factor is formed."""
    if height * width > MOST_ENTRIES:
        raise ValueError(
            f"these data need a {height:,} × {width:,} matrix in memory, over the limit of {MOST_ENTRIES:,} "
            "entries; use a coarser grid, a shorter range or fewer curves"
        )


def training_rows(
    predictors: Predictors,
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    smoothing: Smoothing,
    random_state: int,
) -> Rows:
    """Return the rows in the form that suits their number."""
    layout, usable = predictors.layout, np.flatnonzero(weights)
    if len(usable) < 2:
        raise ValueError("there is 1 sample, but a slope needs at least 2; pass more curves")
    if groups is None and len(usable) > min(max(_MANY, 2 * layout.width), _ALWAYS_MANY):
        few = comparable_rows(targets) if len(targets) * layout.width <= _MERGEABLE else None
        if few is None or replicate_scale(predictors.take(few), targets[few]) is None:
            return ManyRows(predictors, targets, weights, random_state)
    require_factorable(len(usable), layout.width)
    rows = predictors.take(usable if len(usable) < len(weights) else slice(None))
    codes = None if groups is None else np.unique(groups[usable], return_inverse=True)[1]
    return FewRows.of(layout, usable, Sample(rows, targets[usable], weights[usable], codes), smoothing)
