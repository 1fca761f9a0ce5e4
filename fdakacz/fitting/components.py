"""Principal components of rows that are read in chunks, by a randomized block Krylov SVD."""

import operator
from dataclasses import dataclass
from functools import partial

import numpy as np
from array_api_compat import array_namespace

from fdakacz.arrays.linalg import svd
from fdakacz.arrays.namespace import like, to_host
from fdakacz.curves.predictors import Predictors
from fdakacz.sketching.low_rank import orthonormal_beyond

# Below this many operations a full SVD takes no longer than the passes would.
_EXACT_BUDGET = 3e7
_OVERSAMPLING = 10  # as in randomized_svd
_FIRST_COUNT = 10  # where the search for a share of the variance starts
# Passes stop once each ‖Cv − λv‖ is this share of λ. Components in a flat spectrum never get there, but
# after the most passes they explain within 1% of the variance that the exact ones do.
_TOLERANCE, _MOST_PASSES = 1e-4, 8
_ROUNDING = 1e-13  # of a variance, relative to the largest


@dataclass(frozen=True, eq=False)
class Components:
    """The SVD of A = (rows − ``mean``) × ``scales``.

    Attributes
    ----------
    squares : ndarray of shape (k,)
        The leading squared singular values.
    directions : ndarray of shape (k, width)
        The right singular vectors, each with its largest entry positive.
    total : float
        The sum of all the squared singular values.
    """

    mean: np.ndarray
    scales: np.ndarray
    squares: np.ndarray
    directions: np.ndarray
    total: float

    def scores(self, chunk: Predictors) -> np.ndarray:
        """Return the coordinates of rows that are in memory, on their device."""
        loadings = (self.directions * self.scales).T
        products = chunk.dot(loadings)
        return products - like(self.mean @ loadings, products)


def principal_components(
    predictors: Predictors, scales: np.ndarray, wanted: int | float, random_state: int
) -> Components:
    """Return a number of components or, for a float, the fewest that explain that share of the variance."""
    count, width = len(predictors), predictors.layout.width
    full = min(count, width)
    # Measuring from a row leaves a constant column at exactly zero, and keeps the digits under an offset.
    origin = predictors.take(slice(1))[0]
    shift, second = predictors.fold(partial(_power_sums, origin), operator.add) / count
    mean, total = origin + shift, float(count * np.maximum(second - shift**2, 0) @ scales**2)

    def needed(squares: np.ndarray) -> int:
        if not isinstance(wanted, float):
            return wanted
        return 1 + int(np.count_nonzero(np.cumsum(squares) < wanted * total))

    if count * width * full <= _EXACT_BUDGET:
        _, singular, directions = svd((predictors.take() - mean) * scales)
        squares = singular**2
    else:
        size, generator = (
            _FIRST_COUNT if isinstance(wanted, float) else wanted,
            np.random.default_rng(random_state),
        )
        while True:
            squares, directions = _krylov(predictors, mean, scales, min(size, full), generator)
            if needed(squares) <= size or size >= full or len(squares) == width:
                break
            size = max(2 * size, needed(squares))
    kept = min(needed(squares), full)
    directions = directions[:kept]
    signs = np.sign(directions[np.arange(len(directions)), np.abs(directions).argmax(axis=1)])
    return Components(mean, scales, squares[:kept] * (total > 0), signs[:, None] * directions, total)


def _krylov(
    predictors: Predictors, mean: np.ndarray, scales: np.ndarray, size: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Ritz pairs of C = AᵀA in the span of Ω, CΩ, C²Ω, ... The first ``size`` are accurate."""
    width = len(mean)
    basis = images = np.empty((width, 0))
    block = generator.standard_normal((width, size + _OVERSAMPLING))
    for _ in range(_MOST_PASSES):
        block = orthonormal_beyond(basis, block[:, : width - basis.shape[1]])
        basis = np.hstack([basis, block])
        block = scales[:, None] * predictors.fold(
            partial(_scatter, mean, scales[:, None] * block), operator.add
        )
        images = np.hstack([images, block])
        squares, vectors = np.linalg.eigh(basis.T @ images)
        squares, vectors = np.maximum(squares[::-1], 0), vectors[:, ::-1]
        leading = vectors[:, :size]
        residuals = np.linalg.norm(images @ leading - basis @ leading * squares[:size], axis=0)
        if (
            basis.shape[1] == width
            or (residuals <= _TOLERANCE * squares[:size] + _ROUNDING * squares[0]).all()
        ):
            break
    return squares, vectors.T @ basis.T


def _power_sums(origin: np.ndarray, chunk: Predictors) -> np.ndarray:
    rows = chunk.matrix()
    xp, rows = array_namespace(rows), rows - like(origin, rows)
    sums = to_host(xp.sum(rows, axis=0))
    rows *= rows
    return np.stack([sums, to_host(xp.sum(rows, axis=0))])


def _scatter(mean: np.ndarray, block: np.ndarray, chunk: Predictors) -> np.ndarray:
    """Return XᵀX @ block for the centred rows X, which are never formed."""
    scores = to_host(chunk.dot(block)) - mean @ block
    return chunk.transposed_dot(scores) - np.outer(mean, scores.sum(axis=0))
