"""Learning the kernel: the variances within each family, and the weight of each family."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fdakacz.arrays.linalg import inverse_cholesky
from fdakacz.arrays.namespace import squared_lengths
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.families import Prior, joint_embedding, ladder
from fdakacz.rkhs.embedding import Joint
from fdakacz.solvers.path import Path

# Real curves never follow a family exactly, so its likelihood is trusted only to this root.
_TEMPERATURE = 3.0
# A family that trails the best by this much log likelihood has a weight below 1e-4, and is dropped.
_HOPELESS = 28.0
# Rounds of learning local variances. Eight were no more accurate on 18 real tasks.
_ROUNDS = 4
# The terms' own scales are few, and are iterated until the log likelihood gains less than this.
_SCALE_ROUNDS, _SETTLED = 50, 1e-3
# The roughest family costs the cube of the data's rank. Above this rank it is tried only if the smoother
# ones leave more signal than any of so many draws of noise.
_COSTLY_RANK, _NOISE_DRAWS = 400, 19
_FLOOR = 1e-10  # under a variance, relative to the largest, and under the information in a region


@dataclass(frozen=True, eq=False)
class Candidate:
    """A kernel for every term, the path of its fits, and its log marginal likelihood less any handicap."""

    name: str
    embedding: Joint
    path: Path
    evidence: float
    doubt: float = 0.0


def paths(data: Compressed, embedding: Joint) -> list[Path]:
    """Return each response's path under one kernel, from one factorization."""
    embedded, removed = embedding.embed(data.unprojected()), len(data.loadings)
    return Path.each(embedded[removed:], data.targets, data.dof, float(np.linalg.norm(embedded[:removed])))


def learn(data: Compressed, layout: Layout) -> Iterator[list[tuple[float, Candidate]]]:
    """Yield, for each response, the kernels that it supports with their weights, the heaviest first."""
    ladders = [ladder(term.grid) for term in layout.terms]
    starts: dict[tuple[Prior, ...], tuple[Joint, list[Path]]] = {}

    def start(priors: tuple[Prior, ...], column: int) -> Candidate:
        if priors not in starts:
            embedding = joint_embedding(data, layout, [prior.embedding for prior in priors], balanced=True)
            starts[priors] = embedding, paths(data, embedding)
        embedding, each = starts[priors]
        name = " + ".join(prior.name for prior in priors)
        doubt = sum(prior.doubt for prior in priors)
        return Candidate(name, embedding, each[column], each[column].posterior[1], doubt)

    for column in range(data.targets.shape[1]):
        tried: dict[tuple[Prior, ...], Candidate] = {}
        *smooth, roughest = zip(*ladders, strict=True)
        for rungs in smooth:
            tried |= {priors: start(priors, column) for priors in _uniform_choices(rungs)}
        height = len(smooth)
        if min(data.factor.shape) <= _COSTLY_RANK or _leaves_signal(data, column, _best(tried)):
            tried |= {priors: start(priors, column) for priors in _uniform_choices(roughest)}
            height += 1
        for priors in sorted(tried, key=lambda priors: -tried[priors].evidence):
            tried[priors] = adapt(tried[priors], priors, _best(tried).evidence - _HOPELESS)
        # With several terms, each in turn tries every other family.
        for term, own in enumerate(ladders if len(ladders) > 1 else []):
            leader = max(tried, key=lambda priors: tried[priors].evidence)
            for prior in (prior for rung in own[:height] for prior in rung):
                if (priors := (*leader[:term], prior, *leader[term + 1 :])) not in tried:
                    tried[priors] = adapt(start(priors, column), priors, _best(tried).evidence - _HOPELESS)
        yield _weigh(list(tried.values()))


def _uniform_choices(rungs: tuple[list[Prior], ...]) -> list[tuple[Prior, ...]]:
    """Give every term the same family, by distance along the axis and, where that differs, in grid steps."""
    return list(dict.fromkeys(tuple(rung[end] for rung in rungs) for end in (0, -1)))


def _leaves_signal(data: Compressed, column: int, smooth: Candidate) -> bool:
    """Whether a smooth fit's residual leans on the curves more than noise would: a score test."""
    path = smooth.path
    left = smooth.embedding.embed(data.factor) @ (path.directions.T / path.singular)
    (shrinkage,) = path.shrinkage(np.array([path.typical_penalty]))
    residual = data.targets[:, column] - left @ ((1 - shrinkage) * path.projections)
    noise = np.sqrt((path.residual + shrinkage @ path.projections**2) / path.dof)
    draws = np.random.default_rng(0).normal(0, noise, (_NOISE_DRAWS, len(left)))
    draws -= (draws @ left * (1 - np.sqrt(shrinkage))) @ left.T
    leans = np.linalg.norm(np.vstack([residual, draws]) @ data.factor, axis=1)
    return bool(leans[0] > leans[1:].max())


def _best(tried: dict[tuple[Prior, ...], Candidate]) -> Candidate:
    return max(tried.values(), key=lambda candidate: candidate.evidence)


def _weigh(candidates: list[Candidate]) -> list[tuple[float, Candidate]]:
    ranked = sorted(candidates, key=lambda candidate: -candidate.evidence)
    behind = np.array([ranked[0].evidence - candidate.evidence for candidate in ranked])
    weights = np.exp(-behind[behind < _HOPELESS] / _TEMPERATURE)
    return list(zip((weights / weights.sum()).tolist(), ranked, strict=False))


def adapt(start: Candidate, priors: tuple[Prior, ...], bar: float = -np.inf) -> Candidate:
    """Return the candidate with its variances learnt, or as it is once it cannot reach the ``bar``.

    This is MacKay's fixed point for the marginal likelihood, v ← Σb²/(σ²Σγ), where b is a coordinate's
    posterior mean and γ the share of its prior variance that the data remove. The sums run over a
    neighbourhood, or over the whole term if its prior has no pool.
    """
    path, local = start.path, any(prior.pool for prior in priors)
    if not len(path.singular) or not path.projections.any() or (len(priors) == 1 and not local):
        return start
    handicap = sum(prior.handicap for prior in priors)
    rows = path.singular[:, None] * path.directions
    variances = np.full(rows.shape[1], 1 / path.typical_penalty)
    likelihoods: list[float] = []
    for left in range(_ROUNDS if local else _SCALE_ROUNDS, 0, -1):
        scaled = rows * np.sqrt(variances)
        if likelihoods:
            gram = scaled @ scaled.T
            gram.flat[:: len(gram) + 1] += 1
            whitener = inverse_cholesky(gram)
            response, diagonal = whitener @ path.projections, whitener.diagonal()
        else:  # with equal variances the rows are still orthogonal
            diagonal = 1 / np.sqrt(1 + variances[0] * path.singular**2)
            response = diagonal * path.projections
        misfit = path.residual + response @ response
        likelihoods.append(np.log(diagonal).sum() - path.dof / 2 * np.log(misfit))
        if len(likelihoods) > 1:
            gain = abs(likelihoods[-1] - likelihoods[-2])
            if start.evidence + likelihoods[-1] - likelihoods[0] + left * gain - handicap < bar:
                return start
            if not local and gain < _SETTLED:
                break
        whitened = whitener @ scaled if len(likelihoods) > 1 else diagonal[:, None] * scaled
        squares = variances * (response @ whitened) ** 2 * (path.dof / misfit)
        known = squared_lengths(whitened.T)
        sums = start.embedding.split(np.stack([squares + _FLOOR * variances, known + _FLOOR]))
        variances = np.concatenate(
            [_pooled_ratio(pair, prior) for pair, prior in zip(sums, priors, strict=True)]
        )
        variances = np.maximum(variances, _FLOOR * variances.max())
    scales = np.sqrt(variances / variances.mean())
    (learnt,) = Path.each(rows * scales, path.projections[:, None], path.dof)
    learnt = replace(learnt, residual=learnt.residual + path.residual)
    embedding = replace(start.embedding, scales=start.embedding.scales * scales)
    return replace(start, embedding=embedding, path=learnt, evidence=learnt.posterior[1] - handicap)


def _pooled_ratio(pair: np.ndarray, prior: Prior) -> np.ndarray:
    if prior.pool is None:
        return np.full(pair.shape[1], pair[0].sum() / pair[1].sum())
    above, below = prior.pool.lift(prior.pool.embed(pair))
    return above / below
