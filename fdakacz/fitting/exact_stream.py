"""The penalized fit of a stream, exactly, from merged moments."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdakacz.arrays.threads import blas_threads_for
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.novelty import Novelty
from fdakacz.fitting.regression import Fit, solve_directly
from fdakacz.fitting.reservoir import BLOCK, Pile, Reservoir, data_root, height, join, piled
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.solvers.moments import Moments


@dataclass(frozen=True, eq=False)
class ExactStream:
    """The ``moments`` of the rows so far, less the few ``waiting``. It is solved when it is read.

    The ``reservoir`` counts the rows, and its sample serves only to judge novelty.
    """

    layout: Layout
    smoothing: Smoothing
    seed: int
    moments: Moments
    reservoir: Reservoir
    waiting: Pile = ()

    @classmethod
    def start(cls, layout: Layout, smoothing: Smoothing, seed: int, responses: int) -> "ExactStream":
        """Return a stream of no rows."""
        nothing = Moments(0.0, np.zeros(layout.width + responses), np.zeros((0, 0)))
        return cls(layout, smoothing, seed, nothing, Reservoir())

    @classmethod
    def resume(cls, layout: Layout, smoothing: Smoothing, seed: int, fit: Fit) -> "ExactStream":
        """Return the stream of the rows of one response's fit, with the weights that it gave them."""
        data = fit.posterior.data
        root, means = data_root(data), np.concatenate([data.centre, data.offset])
        moments = Moments(float(data.count * data.weight), means, data.weight * (root.T @ root))
        return cls(layout, smoothing, seed, moments, Reservoir.resembling(data, seed))

    @property
    def responses(self) -> int:
        return len(self.moments.mean) - self.layout.width

    def fed(self, sample: Sample) -> "ExactStream":
        """Return the stream after more rows, all of positive weight."""
        if height(self.waiting) + len(sample.weights) < BLOCK:
            return replace(self, waiting=piled(self.waiting, sample))
        return self._merged(join((*self.waiting, sample)) if self.waiting else sample)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The intercepts and the coefficients, of shape (1 + width, responses)."""
        posteriors = [fit.posterior for fit in self.fits]
        return np.column_stack([np.append(each.intercept, each.coefficients[1:]) for each in posteriors])

    @cached_property
    def fits(self) -> list[Fit]:
        stream, layout = self._settled(), self.layout
        with blas_threads_for(layout.width, layout.width):
            data = Compressed.from_moments(stream.moments, layout, stream.reservoir.count)
            return [
                Fit(posterior, criterion, solve_directly(None, posterior)[1])
                for posterior, criterion in self.smoothing.fit(data, layout)
            ]

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty.of(self._settled().reservoir.sample().rows, self.layout)

    def _settled(self) -> "ExactStream":
        return self._merged(join(self.waiting)) if self.waiting else self

    def _merged(self, block: Sample) -> "ExactStream":
        moments = self.moments + Moments.of(block.rows, block.targets, block.weights)
        return replace(self, moments=moments, reservoir=self.reservoir.offered(block, self.seed), waiting=())
