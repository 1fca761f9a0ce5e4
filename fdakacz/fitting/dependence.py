"""Rows that are not independent: copies, replicate scans of a specimen, and repeated visits of a subject."""

from dataclasses import replace

import numpy as np

from fdakacz.curves.terms import Layout
from fdakacz.fitting.families import joint_embedding
from fdakacz.fitting.learning import paths
from fdakacz.fitting.sample import Sample, distinct_rows
from fdakacz.fitting.smoothing import Smoothing
from fdakacz.rkhs.kernels import Sobolev

# Rows may be unlabelled replicates when at least this share of them have a nearest neighbour with the very
# same response, and that is this many times more than ties would explain. Distinct specimens reach a few
# percent.
_REPLICATED, _BEYOND_CHANCE = 0.3, 3.0
_FEWEST_SPECIMENS = 8  # fewer are the levels of a design, and too few to hold out
_COMPARED = 600  # rows whose neighbours are looked at
# Whether to merge is settled by holding out whole specimens: the expected treatment is kept unless the
# other one's squared error is below this share of its own.
_FOLDS, _CLEARLY_BETTER = 3, 0.85
# With less than this share of its variance within groups, a response may be one value measured repeatedly.
_NEARLY_SHARED = 0.1


def independent_units(rows: Sample, layout: Layout, smoothing: Smoothing) -> tuple[np.ndarray, Sample]:
    """Return each row's unit, and the units: the rows, their means, or rows that share an intercept."""
    groups = rows.groups
    within = np.inf if groups is None else _share_within(rows, groups)
    if groups is not None and within == 0:
        return groups, replace(rows.merged(groups), groups=None)
    units = distinct_rows(rows)
    if not units.any():  # nothing varies, and the answer is the mean
        return np.arange(len(units)), replace(rows, rows=rows.rows.copy(), groups=None)
    sample = rows.merged(units)
    if sample.groups is not None:
        specimens, sample = sample.groups, _with_random_intercept(sample, layout, smoothing)
        # A random intercept would then read scan-to-scan noise in the curves as proof of a flat slope.
        errors = _held_out_errors(sample, specimens, layout, smoothing) if within < _NEARLY_SHARED else (0, 0)
        merge = errors[1] < _CLEARLY_BETTER * errors[0]
    elif smoothing.learnt and (found := _find_replicates(sample)) is not None:
        # Distinct samples with a rounded or designed response look the same, but lose much by merging.
        specimens, errors = found, _held_out_errors(sample, found, layout, smoothing)
        merge = _CLEARLY_BETTER * errors[1] < errors[0]
    else:
        merge = False
    return (specimens[units], replace(sample.merged(specimens), groups=None)) if merge else (units, sample)


def _share_within(sample: Sample, groups: np.ndarray) -> float:
    """Return the share of the response's variance that lies within groups: exactly 0 if none does."""
    within = sample.targets - replace(sample, rows=sample.targets).merged(groups).targets[groups]
    return float(np.sum(within**2) / (np.sum((sample.targets - sample.targets.mean()) ** 2) or 1))


def _held_out_errors(
    sample: Sample, specimens: np.ndarray, layout: Layout, smoothing: Smoothing
) -> tuple[float, float]:
    """Return the squared errors, on new specimens' rows, of a fit to the rows and of one to their means."""
    errors, scales = np.zeros(2), sample.targets.std(axis=0) + np.finfo(float).tiny
    for fold in range(_FOLDS):
        held = specimens % _FOLDS == fold
        kept = sample.subset(~held)
        means = replace(kept.merged(np.unique(specimens[~held], return_inverse=True)[1]), groups=None)
        try:
            problems = [training.compress(layout) for training in (kept, means)]
        except ValueError:  # too few specimens are left to tell the covariates apart
            continue
        for which, data in enumerate(problems):
            fits = [posterior for posterior, _ in replace(smoothing, penalty="reml").fit(data, layout)]
            predicted = np.column_stack(
                [fit.intercept + sample.rows[held] @ fit.coefficients[1:] for fit in fits]
            )
            errors[which] += sample.weights[held] @ np.sum(
                ((predicted - sample.targets[held]) / scales) ** 2, axis=1
            )
    return errors[0], errors[1]


def comparable_rows(targets: np.ndarray) -> np.ndarray | None:
    """Return the numbers of a few rows, with whole sets of tied responses, or None if there are few ties."""
    if len(np.unique(targets[:, 0])) > (1 - _REPLICATED / 2) * len(targets):
        return None
    values = _response_numbers(targets)
    places = np.random.default_rng(0).permutation(values.max() + 1)[values]
    return np.sort(np.argsort(places, kind="stable")[:_COMPARED])


def replicate_scale(rows: np.ndarray, targets: np.ndarray) -> tuple[int, float] | None:
    """Return None unless these rows look like repeated scans of specimens.

    Otherwise return the order of difference that shows it best, and the squared distance there within which
    two rows with the same response are one specimen.
    """
    values = _response_numbers(targets)
    same = values[:, None] == values
    needed = max(_REPLICATED, _BEYOND_CHANCE * (same.sum() - len(same)) / len(same) ** 2, 4 / len(same))
    best = None
    # Scatter shifts whole scans, which their differences do not see; noise hides in the scans themselves.
    for order in (1, 0) if needed < 1 else ():
        distances = _distances(np.diff(rows, order))
        np.fill_diagonal(distances, np.inf)
        own, other = (np.where(mask, distances, np.inf).min(axis=1) for mask in (same, ~same))
        if (agreement := np.mean(own < other)) > needed:
            needed, best = agreement, (order, max(np.median(other), 4 * np.quantile(own[own < other], 0.9)))
    return best


def _find_replicates(sample: Sample) -> np.ndarray | None:
    few = comparable_rows(sample.targets)
    if few is None or (scale := replicate_scale(sample.rows[few], sample.targets[few])) is None:
        return None
    from scipy.sparse.csgraph import connected_components

    values, specimens, count = _response_numbers(sample.targets), np.empty(len(sample.rows), int), 0
    for tied in np.split(np.argsort(values), np.cumsum(np.bincount(values))[:-1]):
        close = _distances(np.diff(sample.rows[tied], scale[0])) <= scale[1]
        found, labels = (1, 0) if close.all() else connected_components(close, directed=False)
        specimens[tied], count = count + labels, count + found
    return specimens if count >= _FEWEST_SPECIMENS else None


def _response_numbers(targets: np.ndarray) -> np.ndarray:
    return np.unique(targets, axis=0 if targets.shape[1] > 1 else None, return_inverse=True)[1].ravel()


def _distances(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0)
    products = centred @ centred.T
    return np.diag(products)[:, None] + np.diag(products) - 2 * products


def _with_random_intercept(sample: Sample, layout: Layout, smoothing: Smoothing) -> Sample:
    """Return the sample with the variance of its groups' intercept chosen by REML, under fixed kernels."""
    from scipy.optimize import minimize_scalar

    embeddings = (Smoothing(Sobolev(1)) if smoothing.learnt else smoothing).embeddings(layout)

    def score(logarithm: float) -> float:
        trial = replace(sample, group_variance=np.exp(logarithm))
        data = trial.compress(layout)
        (path,) = paths(data, joint_embedding(data, layout, embeddings, balanced=True))
        used = np.flatnonzero(data.fixed.any(axis=1))
        unpenalized = -2 * np.linalg.slogdet(data.fixed[used])[1]
        return trial.log_determinant() + unpenalized - 2 * path.posterior[1]

    best = minimize_scalar(score, bounds=(-6, 12), method="bounded", options={"xatol": 0.02})
    return replace(sample, group_variance=float(np.exp(best.x)))
