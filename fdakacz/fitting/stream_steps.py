"""The two kinds of Kaczmarz step on a stream: the textbook one, and the whitened one.

Each advances an iterate, the coefficients of [1, x], through a block of rows.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from fdakacz.arrays.linalg import gram_factor, inverse_cholesky, truncated_svd
from fdakacz.arrays.namespace import squared_lengths
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.pilot import centred, directions
from fdakacz.fitting.posterior import Posterior
from fdakacz.fitting.sample import Sample
from fdakacz.rkhs.embedding import Joint
from fdakacz.solvers.sweeps import sweep

_VECTOR = 8  # a product whose short side is padded to a multiple of this took a quarter less time
_ENOUGH_FOR_MEDIAN = 8
_MEDIAN_SIZE = NormalDist().inv_cdf(0.75)
# A share of the diagonal that keeps the preconditioner definite after a row of any size.
_JITTER = 1e-12
# A centred curve this small beside the curve itself is rounding error.
_ROUNDING = 1e-12
# Singular values of unit columns below this are what rounding left.
_DEPENDENT = 1e-7


def _sweep_from_zero(
    rows: np.ndarray, targets: np.ndarray, lengths: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the last iterate and the average of one sweep in order, as two rows."""
    moves = np.zeros((2, rows.shape[1]))
    sweep(rows, targets, moves[0], moves[1], np.arange(len(rows)), lengths, shares)
    return moves


@dataclass(frozen=True, eq=False)
class Whitening:
    """The kernel K = C(``gram`` + diag ``penalties``)⁻¹Cᵀ, for the pilot's ``columns`` C.

    That is the posterior covariance over the noise variance, so a step of length 1/(1 + ‖a‖²) moves each
    direction as far as one more row justifies: steps shorten as rows accumulate, and a direction that the
    pilot's kernel doubts hardly moves until the rows outweigh the doubt.

    Attributes
    ----------
    columns, loadings : ndarray of shape (1 + width, k)
        C, and the regression of [1, x] on its scores [1, x]C.
    penalties : ndarray of shape (k,)
    gram : ndarray of shape (k, k)
        Of the weighted scores of the rows so far. Those before the pilot are estimated from it.
    gradient, squares : ndarray of shape (1 + width,), and float
        Σwr[1, x] and Σwr² for the iterate's residuals r on the rows so far, from which the next pilot learns.
    noise, unit : float
        The standard deviation of a typical row's noise, and that row's weight.
    """

    columns: np.ndarray
    loadings: np.ndarray
    penalties: np.ndarray
    gram: np.ndarray
    gradient: np.ndarray
    squares: float
    noise: float
    unit: float

    @classmethod
    def of(cls, pilot: Posterior, iterate: np.ndarray, growth: float, final_growth: float) -> "Whitening":
        """Return the kernel for a stream of ``growth`` times the pilot, to serve until ``final_growth``."""
        data, (columns, penalties) = pilot.data, directions(pilot, final_growth)
        table, unit = data.unprojected(), float(data.weight)
        scores = table @ columns
        residuals = np.append(data.fitted, data.targets) - table @ centred(iterate, data)
        columns[0] -= data.centre @ columns[1:]
        table[:, 1:] += np.outer(table[:, 0], data.centre)
        return cls(
            columns,
            table.T @ scores,
            penalties,
            growth * np.eye(len(penalties)),
            growth * unit * (residuals @ table),
            growth * unit * float(residuals @ residuals),
            float(np.sqrt(pilot.noise_variance)),
            unit,
        )

    @classmethod
    def level(cls, width: int, weights: np.ndarray) -> "Whitening":
        """Return the kernel that moves only the intercept, for when the rows are too few for a pilot."""
        first, gram = np.eye(1 + width, 1), np.array([[float(len(weights))]])
        return cls(first, first, np.zeros(1), gram, np.zeros(1 + width), 0.0, 0.0, float(weights.mean()))

    def advance(
        self,
        block: Sample,
        iterate: np.ndarray,
        steps: np.ndarray,
        shares: np.ndarray,
        forgetting: float,
        limit: float,
    ) -> tuple[np.ndarray, "Whitening"]:
        """Return the moves of the iterate and of the average, and the kernel after the block.

        Residuals of over ``limit`` standard deviations weigh less.
        """
        size = len(self.penalties)
        both = np.zeros((len(iterate), -(-(size + 1) // _VECTOR) * _VECTOR))
        both[:, :size], both[:, size] = self.columns, iterate
        table = (both[1:].T @ block.rows.T).T + both[0]
        roots, errors = np.sqrt(block.weights / self.unit), block.targets[:, 0] - table[:, size]
        roots *= self._trust(np.abs(roots * errors), limit)
        scores, residuals = roots[:, None] * table[:, :size], roots * errors

        # A block's rows are forgotten alike, so that even a very short memory has a gram of full rank.
        kept = forgetting ** len(roots)
        new = (1 - kept) / (1 - forgetting) / len(roots) if forgetting < 1 else 1.0
        gram = kept * self.gram + new * (scores.T @ scores)
        root = inverse_cholesky(gram + np.diag(self.penalties + _JITTER * (gram.diagonal() + gram[0, 0])))
        rows = scores @ root.T
        moves = _sweep_from_zero(rows, residuals, steps / (1 + squared_lengths(rows)), shares) @ root

        loads, pull = new * self.unit * roots * residuals, self.unit * (gram @ moves[0])
        gradient = kept * self.gradient + np.append(loads.sum(), loads @ block.rows)
        squares = kept * self.squares + loads @ errors + moves[0] @ (pull - 2 * gradient @ self.columns)
        after = replace(self, gram=gram, gradient=gradient - self.loadings @ pull, squares=float(squares))
        return moves @ self.columns.T, after

    def summary(self, sample: Compressed, layout: Layout, iterate: np.ndarray, weight: float) -> Compressed:
        """Return nearly the whole stream's problem, given its total ``weight`` and a random ``sample``.

        The sample gives only the curves' covariance across the columns. The covariance along them, and all
        that is known of the response, come from every row. An error in the covariance then costs only that
        share of the small step from the iterate to the solution.
        """
        count = weight / self.unit
        table = np.sqrt(count / sample.count) * sample.unprojected()
        columns = self.columns.copy()
        columns[0] += sample.centre @ columns[1:]
        # Stretch the table along the columns until its scores have the stream's gram.
        left, singular, right = truncated_svd(table @ columns, _DEPENDENT)
        root = gram_factor((right @ self.gram @ right.T) / np.outer(singular, singular))
        along = left.T @ table
        table = np.vstack([root @ along, table - left @ along])

        # Give it residuals that have the stream's gradient and sum of squares.
        norms = np.linalg.norm(table, axis=0)
        norms[norms == 0] = np.inf
        left, singular, right = truncated_svd(table / norms, _DEPENDENT)
        gradient = (self.gradient - self.gradient[0] * np.append(0, sample.centre)) / self.unit
        known = slice(int(sample.count) // 2)  # a sample underrates the variance of its later directions
        residuals = right[known] @ (gradient / norms) / singular[known]
        total = max(self.squares / self.unit, 0)
        targets = table @ centred(iterate, sample) + left[:, known] @ residuals
        rest = np.sqrt(max(total - residuals @ residuals, total / 4))
        table = np.vstack([np.column_stack([table, targets]), np.append(np.zeros(len(norms)), rest)])
        means, count = np.append(sample.centre, sample.offset), max(count, len(sample.loadings) + 2.0)
        return Compressed.of(np.sqrt(self.unit) * table, means, layout, count, self.unit)

    def _trust(self, sizes: np.ndarray, limit: float) -> np.ndarray | float:
        """Return the square root of a factor for each row's weight."""
        if not self.noise or sizes.max() <= (bound := limit * self.noise):
            return 1.0
        # If most residuals are large, the slope has moved and they are no outliers.
        if len(sizes) >= _ENOUGH_FOR_MEDIAN:
            bound = max(bound, limit * float(np.median(sizes)) / _MEDIAN_SIZE)
        return (bound / np.maximum(sizes, bound)) ** 2


@dataclass(frozen=True, eq=False)
class Centring:
    """The textbook step, on rows less the ``mean`` of [x, y] so far, whose total weight is ``weight``.

    A row's step is shortened by its weight over the ``heaviest`` so far.
    """

    embedding: Joint
    mean: np.ndarray
    weight: float = 0.0
    heaviest: float = 0.0

    def advance(
        self, block: Sample, iterate: np.ndarray, steps: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, "Centring"]:
        """Return the moves of the iterate and of the average, and the means after the block."""
        table, weights = np.hstack([block.rows, block.targets]), block.weights
        origin = self.mean if self.weight else table[0].copy()
        table -= origin
        totals = self.weight + np.cumsum(weights)
        means = np.cumsum(weights[:, None] * table, axis=0) / totals[:, None]
        table -= means
        curves = table[:, :-1]
        rows = self.embedding.embed(np.hstack([np.zeros((len(table), 1)), curves]))
        norms = squared_lengths(rows)
        varies = np.abs(curves).max(axis=1) > _ROUNDING * np.abs(block.rows).max(axis=1)
        heaviest = np.maximum(np.maximum.accumulate(weights), self.heaviest)
        lengths = np.divide(weights / heaviest, norms, out=np.zeros(len(norms)), where=varies & (norms > 0))
        moves = _sweep_from_zero(rows, table[:, -1] - curves @ iterate[1:], steps * lengths, shares)
        after = Centring(self.embedding, origin + means[-1], float(totals[-1]), float(heaviest[-1]))
        return self.embedding.lift(moves), after

    def through_mean(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the coefficients with the intercept that fits the mean."""
        return np.concatenate([[self.mean[-1] - self.mean[:-1] @ coefficients[1:]], coefficients[1:]])
