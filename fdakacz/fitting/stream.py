"""One pass of Kaczmarz over a stream, for one response.

Rows are swept in blocks that start at fixed row numbers, so the chunks in which they arrive cannot matter.
Those of the last block wait, and are swept provisionally when the model is read. A stream is never changed:
feeding it returns another, so a failure leaves the old one whole.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fdakacz.arrays.threads import blas_threads_for
from fdakacz.curves.terms import Layout
from fdakacz.fitting.novelty import Novelty
from fdakacz.fitting.outliers import residual_limit
from fdakacz.fitting.pilot import centred, fit_sample, without_far_curves
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.regression import Fit, solve_directly
from fdakacz.fitting.reservoir import BLOCK, KEPT, Pile, Reservoir, height, join, pick, piled
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.fitting.stream_steps import Centring, Whitening
from fdakacz.rkhs.embedding import Joint
from fdakacz.solvers.averages import Average, Averager
from fdakacz.solvers.solution import Solution
from fdakacz.solvers.steps import Step, step_sizes

# Blocks are at most this share of the rows that count, so that the kernel keeps up with the rows.
_BLOCK_SHARE = 1 / 8
_FIRST = 512  # the rows that count as the first of a stream
# With forgetting, the pilot is refreshed after this many memories, or once the reservoir has turned over.
_STALE = 4
# Curves this many times farther from the median than is typical weigh less, since a sample cannot know the
# covariance of curves with a very heavy tail. The first rows, with no fit to judge them, meet a stricter
# limit. Both were chosen on curves scaled by Student and lognormal factors, and by single gross ones.
_FAR, _FAR_AT_FIRST = 15.0, 5.0


@dataclass(frozen=True)
class Rule:
    """The user's choices for a stream."""

    smoothing: Smoothing
    precondition: bool
    step: Step
    average: Average
    forgetting: float
    loss: str
    seed: int

    @property
    def memory(self) -> float:
        """The number of rows that count in a long stream."""
        return 1 / (1 - self.forgetting) if self.forgetting < 1 else np.inf

    @property
    def guarded(self) -> bool:
        """Whether dead and far curves are kept from doing harm."""
        return self.precondition and self.loss != "squared"

    def limit(self, count: int) -> float:
        """Return the size of a residual, in standard deviations, from which on it is distrusted."""
        return float(residual_limit(self.loss, min(count, self.memory)))


@dataclass(frozen=True, eq=False)
class Stream:
    """The state of the iteration.

    Attributes
    ----------
    iterate, mean : ndarray of shape (1 + width,)
        The intercept and coefficients after the last whole block, and their average.
    kernel : Whitening, Centring or None
        None until there has been a row.
    weight : float
        The total weight of the rows swept, less what is forgotten.
    refresh : int
        The number of rows at which the pilot is next refitted.
    waiting : tuple of Sample
        The rows of the last block.
    """

    layout: Layout
    rule: Rule
    iterate: np.ndarray
    mean: np.ndarray
    kernel: Whitening | Centring | None
    reservoir: Reservoir
    weight: float = 0.0
    refresh: int = 1
    waiting: Pile = ()

    @classmethod
    def start(cls, layout: Layout, rule: Rule, level: float) -> "Stream":
        """Return a stream of no rows, which predicts ``level``."""
        iterate, kernel = level * np.eye(1, 1 + layout.width)[0], None
        embeddings = [] if rule.smoothing.learnt else rule.smoothing.embeddings(layout)  # checks the kernel
        if not rule.precondition:
            widths = tuple(term.grid.size for term in layout.terms)
            joint = Joint(tuple(embeddings), widths, 1, np.ones(sum(part.size for part in embeddings)))
            kernel = Centring(joint, np.zeros(layout.width + 1))
        return cls(layout, rule, iterate, iterate, kernel, Reservoir())

    @classmethod
    def resume(cls, layout: Layout, rule: Rule, fit: Fit) -> "Stream":
        """Return the stream that goes on from a fit, whose rows count as the first of the stream."""
        posterior, data = fit.posterior, fit.posterior.data
        iterate = np.concatenate([[posterior.intercept], posterior.coefficients[1:]])
        reservoir, weight = Reservoir.resembling(data, rule.seed), float(data.count * data.weight)
        if not rule.precondition:
            means = np.concatenate([data.centre, data.offset])
            kernel = Centring(posterior.components[0].embedding, means, weight, float(data.weight))
            return cls(layout, rule, iterate, iterate, kernel, reservoir, weight)
        weight = min(weight, rule.memory * float(data.weight))
        return cls(layout, rule, iterate, iterate, None, reservoir, weight)._guided(posterior)

    @property
    def responses(self) -> int:
        return 1

    def fed(self, sample: Sample) -> "Stream":
        """Return the stream after more rows, all of positive weight."""
        if self.rule.guarded:
            sample = self._live(sample)
        stream, start, total = self, 0, len(sample.weights)
        # At least one row always waits, so that reading the model never has to refit the pilot.
        while (stop := start + stream._block - height(stream.waiting)) < total:
            block = pick(sample, slice(start, stop))
            stream, start = stream._swept(join((*stream.waiting, block)) if stream.waiting else block), stop
            if stream.rule.precondition and stream.reservoir.count == stream.refresh:
                stream = stream._screened()._refreshed()
        if not total:
            return self
        return replace(stream, waiting=piled(stream.waiting, pick(sample, slice(start, None))))

    @property
    def coefficients(self) -> np.ndarray:
        """The intercept and the coefficients, of shape (1 + width, 1)."""
        return self._settled.mean[:, None]

    @cached_property
    def fits(self) -> list[Fit]:
        """The uncertainty of the coefficients, from a pilot on the reservoir as it is now."""
        stream = self._settled
        count = stream.reservoir.count
        if not count:
            raise ValueError("every curve so far was flat, and so was skipped; pass curves that vary")
        fit = stream._pilot()
        coefficients = centred(stream.mean, fit.posterior.data)
        solution = Solution(coefficients, count, False, f"it has made one pass over {count:,} rows so far")
        return [replace(fit, posterior=replace(fit.posterior, coefficients=coefficients), solution=solution)]

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty.of(self._settled.reservoir.sample().rows, self.layout)

    @cached_property
    def _settled(self) -> "Stream":
        return self._swept(join(self.waiting)) if self.waiting else replace(self)

    @property
    def _block(self) -> int:
        """The number of rows in the next block."""
        count = self.reservoir.count
        if not self.rule.precondition:
            return BLOCK
        counting = min(count, max(self.rule.memory, _FIRST))
        return min(max(int(_BLOCK_SHARE * counting), 1), BLOCK, self.refresh - count)

    def _live(self, sample: Sample) -> Sample:
        """Drop what a dead or stuck instrument gives: flat curves, and exact repeats of the row before."""
        rows, first = sample.rows, self.layout.spans[0].start
        # One column rules out nearly every row, without a pass over the chunk.
        suspects = np.flatnonzero(rows[:, first] == rows[:, -1])
        if len(suspects) and len(flat := suspects[np.ptp(rows[suspects, first:], axis=1) == 0]):
            sample = pick(sample, np.delete(np.arange(len(rows)), flat))
            rows = sample.rows
        previous = self.waiting[-1].rows[-1] if self.waiting else np.full(rows.shape[1], np.nan)
        column = np.concatenate([previous[-1:], rows[:, -1]])
        suspects = np.flatnonzero(column[1:] == column[:-1])
        repeats = [k for k in suspects if np.array_equal(rows[k], rows[k - 1] if k else previous)]
        return pick(sample, np.delete(np.arange(len(rows)), repeats)) if repeats else sample

    def _swept(self, block: Sample) -> "Stream":
        rule, count, size = self.rule, self.reservoir.count, len(block.weights)
        if rule.guarded:
            block = without_far_curves(block, self.layout, _FAR)
        reservoir = self.reservoir.offered(block, rule.seed, max(rule.memory, KEPT))
        decay = rule.forgetting ** np.arange(size, -1, -1)
        weight = float(decay[0] * self.weight + decay[1:] @ block.weights)
        kernel: Whitening | Centring
        if self.kernel is None:
            iterate = block.targets[0, 0] * np.eye(1, len(self.iterate))[0]
            return replace(
                self, iterate=iterate, mean=iterate, reservoir=reservoir, weight=weight, waiting=()
            )
        counts = np.arange(count + 1.0, count + size + 1)
        steps = step_sizes(rule.step, counts, 0)
        shares = Averager(rule.average, ()).shares(np.minimum(counts, rule.memory))
        if isinstance(self.kernel, Centring):
            moves, kernel = self.kernel.advance(block, self.iterate, steps, shares)
        else:
            limit = rule.limit(count)
            moves, kernel = self.kernel.advance(block, self.iterate, steps, shares, rule.forgetting, limit)
        iterate, mean = self.iterate + moves
        mean += np.prod(1 - shares) * (self.mean - self.iterate)
        if isinstance(kernel, Centring):
            mean = kernel.through_mean(mean)
        if not np.isfinite(mean).all():
            raise ValueError(f"the iteration overflowed after {count:,} rows; rescale X and y")
        return Stream(self.layout, rule, iterate, mean, kernel, reservoir, weight, self.refresh)

    def _pilot(self) -> Fit:
        sample, rule, kernel = self.reservoir.sample(), self.rule, self.kernel
        with blas_threads_for(*sample.rows.shape):
            if self.reservoir.count <= KEPT or not isinstance(kernel, Whitening):
                return fit_sample(sample, self.layout, rule.smoothing, rule.loss)
            data = kernel.summary(sample.compress(self.layout), self.layout, self.iterate, self.weight)
            ((posterior, criterion),) = rule.smoothing.fit(data, self.layout)
            return Fit(posterior, criterion, solve_directly(None, posterior)[1])

    def _screened(self) -> "Stream":
        """Reweigh the first rows, whose blocks were too small to show far curves."""
        if not self.rule.guarded or self.reservoir.count > _FIRST:
            return self
        before = self.reservoir.sample()
        after = without_far_curves(before, self.layout, _FAR_AT_FIRST)
        weight = self.weight * float(after.weights.sum() / before.weights.sum())
        return replace(self, reservoir=replace(self.reservoir, parts=(after,)), weight=weight)

    def _refreshed(self) -> "Stream":
        count = self.reservoir.count
        try:
            pilot = self._pilot().posterior if count > 1 else None
        except ValueError:
            # The first few rows cannot tell the unpenalized coefficients apart. Many rows must.
            if count >= _FIRST:
                raise
            pilot = None
        if pilot is None:
            kernel = Whitening.level(self.layout.width, self.reservoir.sample().weights)
            return replace(self, kernel=kernel, refresh=2 * count)
        if self.rule.memory < count <= KEPT:  # this pilot has forgotten nothing
            return self._guided(pilot)
        iterate = np.append(pilot.intercept, pilot.coefficients[1:])
        return replace(self, iterate=iterate, mean=iterate)._guided(pilot)

    def _guided(self, pilot: Posterior) -> "Stream":
        """Return the stream with the pilot's kernel, and the next refresh planned."""
        count, memory = self.reservoir.count, self.rule.memory
        refresh = count + int(min(count, max(_STALE * memory, KEPT)))
        growth = self.weight / float(pilot.data.count * pilot.data.weight)
        final_growth = growth * min(refresh, memory) / min(count, memory)
        return replace(self, kernel=Whitening.of(pilot, self.iterate, growth, final_growth), refresh=refresh)
