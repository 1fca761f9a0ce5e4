"""Rows that are not independent: replicate scans of a specimen, and repeated visits of a subject."""

from dataclasses import replace

import numpy as np

from fdakacz.curves.terms import Layout
from fdakacz.fitting.families import joint_embedding
from fdakacz.fitting.learning import paths
from fdakacz.fitting.sample import Sample, distinct_rows
from fdakacz.rkhs.embedding import Embedding

# Rows are taken for unlabelled replicates when at least this share of them have a nearest neighbour with
# the very same response, and that is this many times more than ties would explain. Distinct specimens
# reach a few percent.
_REPLICATED, _BEYOND_CHANCE = 0.3, 3.0
_MOST_COMPARED = 3000  # rows; with more, replicates no longer let a fit interpolate


def find_replicates(sample: Sample) -> np.ndarray | None:
    """Number the specimens, if the rows are evidently repeated scans that share a response."""
    count = len(sample.rows)
    if not 1 < count <= _MOST_COMPARED:
        return None
    values = np.unique(sample.targets[:, 0], return_inverse=True)[1]
    ties = np.bincount(values)[values] - 1
    needed = max(_REPLICATED, _BEYOND_CHANCE * ties.mean() / (count - 1), 4 / count)
    if np.mean(ties > 0) < needed:
        return None
    same = values[:, None] == values
    # Scatter shifts whole scans, which their differences do not see; noise hides in the scans themselves.
    views = [_distances(rows) for rows in (sample.rows, np.diff(sample.rows))]
    agreement = [np.mean(values[distances.argmin(axis=1)] == values) for distances in views]
    if max(agreement) < needed:
        return None
    from scipy.sparse.csgraph import connected_components

    ranks = views[int(np.argmax(agreement))].argsort(axis=1).argsort(axis=1)
    return connected_components(same & (ranks < np.maximum(2 * ties, count // 10)[:, None]), directed=False)[
        1
    ]


def specimens(rows: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Number the rows so that copies, and evident replicate scans, share a number."""
    sample = Sample(rows, np.unique(y, return_inverse=True)[1][:, None].astype(float), np.ones(len(y)))
    units = distinct_rows(sample)
    replicates = find_replicates(sample.merged(units))
    return units if replicates is None else replicates[units]


def _distances(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0)
    products = centred @ centred.T
    distances = np.diag(products)[:, None] + np.diag(products) - 2 * products
    np.fill_diagonal(distances, np.inf)
    return distances


def varies_within(sample: Sample, groups: np.ndarray) -> bool:
    """Whether the response differs between rows of some group."""
    first = np.unique(groups, return_index=True)[1]
    return bool((sample.targets != sample.targets[first][groups]).any())


def with_random_intercept(sample: Sample, layout: Layout, embeddings: list[Embedding]) -> Sample:
    """Return the sample with the variance of its groups' intercept chosen by REML, under fixed kernels."""
    from scipy.optimize import minimize_scalar

    def score(logarithm: float) -> float:
        trial = replace(sample, group_variance=np.exp(logarithm))
        data = trial.compress(layout)
        (path,) = paths(data, joint_embedding(data, layout, embeddings, balanced=True))
        used = np.flatnonzero(data.fixed.any(axis=1))
        unpenalized = -2 * np.linalg.slogdet(data.fixed[used])[1]
        return trial.log_determinant() + unpenalized - 2 * path.posterior[1]

    best = minimize_scalar(score, bounds=(-6, 12), method="bounded", options={"xatol": 0.02})
    return replace(sample, group_variance=float(np.exp(best.x)))
