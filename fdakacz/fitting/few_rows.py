"""Training rows that are held in memory, and merged into independent units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fdakacz.arrays.namespace import Array
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.deferred import Deferred
from fdakacz.fitting.dependence import independent_units
from fdakacz.fitting.novelty import thinned
from fdakacz.fitting.outliers import Residuals, standardizer, studentize
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Criterion, Smoothing

# Residuals are deferred while the rows take at most this many times the memory of the model's own factor.
_WORTH_KEEPING = 4


@dataclass(frozen=True, eq=False)
class Whitened:
    """The system that Kaczmarz runs on: ``rows`` = weighted design @ ``columns``, and its ``targets``."""

    rows: Array
    targets: Array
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
    def typical(self) -> np.ndarray:
        """A copy of some of the user's rows, one per unit. Unlike means, they are as noisy as new ones."""
        return self.original.rows[thinned(np.unique(self.units, return_index=True)[1])]

    def select(self, column: int, trust: np.ndarray | None = None) -> "FewRows":
        """Return the rows with one response, and each unit's weight times its ``trust``."""
        sample = self.sample.response(column)
        sample = sample if trust is None else replace(sample, weights=sample.weights * trust)
        return replace(self, original=self.original.response(column), sample=sample)

    def compress(self) -> Compressed:
        return self.sample.compress(self.layout)

    def fit(self, smoothing: Smoothing) -> list[tuple[Posterior, Criterion]]:
        return list(smoothing.fit(self.compress(), self.layout, lambda: [self.sample]))

    def residuals(
        self, posterior: Posterior, column: int, trust: np.ndarray | None = None
    ) -> Residuals | Deferred[Residuals]:
        """Return each unit's residual, in a fit whose weights were multiplied by ``trust``."""
        residuals = Deferred(_residuals, self.sample.response(column), posterior, trust)
        return (
            residuals if len(self.targets) <= _WORTH_KEEPING * len(posterior.data.factor) else residuals.value
        )

    def whitened(self, posterior: Posterior, stretch: Stretch) -> Whitened:
        """Return the system of a single response in the posterior's basis."""
        data, (columns, leverages) = posterior.data, posterior.basis()
        columns, design = columns * stretch(leverages), data.design(self.sample.rows)
        targets = self.sample.targets - data.offset - design @ (data.fixed @ data.fitted)
        table = self.sample.whiten(np.hstack([design @ columns, targets])) / np.sqrt(data.weight)
        return Whitened(table[:, :-1], table[:, -1], columns)


def _residuals(sample: Sample, posterior: Posterior, trust: np.ndarray | None) -> Residuals:
    count = len(sample.rows)
    trust = np.ones(count) if trust is None else trust
    scores, leverages = studentized(sample, posterior, trust)
    centre, factor = standardizer(scores, posterior.data.spread)
    return Residuals(np.arange(count), factor * (scores - centre), leverages, trust, count)


def studentized(sample: Sample, posterior: Posterior, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' studentized residuals, up to a common scale, and their leverages."""
    data = posterior.data
    design = data.design(sample.rows)
    errors = sample.targets[:, 0] - data.offset - design @ posterior.coefficients
    precisions = 1 / (data.weight / sample.weights + sample.group_variance)
    return studentize(errors, posterior.leverage(design), precisions, trust)
