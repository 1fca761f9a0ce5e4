"""From a compressed problem to its posterior: which kernels, and how the penalty is chosen."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fdakacz.arrays.namespace import squared_lengths
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.fitting.families import Prior, joint_embedding
from fdakacz.fitting.learning import Candidate, adapt, learn, paths
from fdakacz.fitting.posterior import Component, Posterior
from fdakacz.fitting.sample import Sample
from fdakacz.rkhs.embedding import Embedding
from fdakacz.rkhs.kernels import Sobolev, embedding_on

CRITERIA = ("reml", "gcv", "loo")
# A null-space column that varies less than this, relative to the curves, is what rounding left of a
# normalization such as equal area. It stays penalized.
_NEGLIGIBLE_SPREAD = 1e-3
_REFINED = np.linspace(0, 1, 41)  # the second search, between the neighbours of the first one's best


@dataclass(frozen=True, eq=False)
class Criterion:
    """The criterion's ``scores`` at the ``penalties`` λ that were searched, and the one ``chosen``."""

    name: str
    penalties: np.ndarray
    scores: np.ndarray
    chosen: float
    fixed: bool = False


@dataclass(frozen=True)
class Smoothing:
    """A ``kernel`` or None to learn one, a ``penalty``, and whether the null space is ``free``."""

    kernel: Any = None
    penalty: float | str = "reml"
    free: bool = True

    def __post_init__(self) -> None:
        if not (0 < self.penalty < np.inf if isinstance(self.penalty, Real) else self.penalty in CRITERIA):
            raise ValueError(
                f"penalty is {self.penalty!r} but must be a positive number or one of {CRITERIA}"
            )

    @property
    def learnt(self) -> bool:
        # A number is a penalty on a stated norm, so with one there is no kernel to learn.
        return self.kernel is None and isinstance(self.penalty, str)

    def kernels(self, layout: Layout) -> list[Any]:
        """Return each term's fixed kernel: Yuan and Cai's where none is given."""
        names = [term.name for term in layout.terms]
        if not isinstance(self.kernel, dict):
            return [Sobolev(2) if self.kernel is None else self.kernel] * len(names)
        if set(self.kernel) != set(names):
            raise ValueError(f"kernel names {list(self.kernel)} but must name each curve in X: {names}")
        return [self.kernel[name] for name in names]

    def embeddings(self, layout: Layout) -> list[Embedding]:
        return [embedding_on(t.grid, k) for t, k in zip(layout.terms, self.kernels(layout), strict=True)]

    def fit(
        self, data: Compressed, layout: Layout, samples: Callable[[], Iterable[Sample]] | None = None
    ) -> Iterator[tuple[Posterior, Criterion]]:
        """Yield each response's posterior. ``samples`` reads the rows again, which only "loo" needs."""
        if self.learnt:
            mixtures: Iterable[list[tuple[float, Candidate]]] = learn(data, layout)
        else:
            data, mixtures = self._fixed(data, layout)
        for column, mixture in enumerate(mixtures):
            own, components, criteria = data.response(column), [], []
            for weight, candidate in mixture:
                scorer = self._scorer(own, candidate, column, samples)
                penalties, odds, scores = self._choose(candidate, scorer, data.count)
                part = Component.at(
                    candidate.name, weight, candidate.embedding, candidate.path, penalties, odds
                )
                components.append(replace(part, log_belief=candidate.evidence - candidate.doubt))
                name = self.penalty if isinstance(self.penalty, str) else "reml"
                searched = candidate.path.penalties / data.count
                chosen = components[-1].penalty / data.count
                criteria.append(Criterion(name, searched, scores, chosen, fixed=name != self.penalty))
            yield Posterior.of(own, components), criteria[0]

    def _fixed(
        self, data: Compressed, layout: Layout
    ) -> tuple[Compressed, list[list[tuple[float, Candidate]]]]:
        embeddings, scaled = self.embeddings(layout), isinstance(self.penalty, str)
        joint = joint_embedding(data, layout, embeddings, balanced=False)
        freed = joint.null & self.free
        if freed.any():
            directions = joint.lift((np.flatnonzero(freed)[:, None] == np.arange(joint.size)) * 1.0).T
            freed[freed], directions = _varying(data, directions)
            data = data.unpenalize(directions) if directions.size else data
        joint = joint_embedding(data, layout, embeddings, balanced=scaled)
        joint = replace(joint, scales=joint.scales * ~freed)
        name = " + ".join(
            getattr(kernel, "__name__", None) or repr(kernel) for kernel in self.kernels(layout)
        )
        candidates = [Candidate(name, joint, path, 0.0) for path in paths(data, joint)]
        priors = tuple(Prior(name, embedding) for embedding in embeddings)
        return data, [[(1.0, adapt(candidate, priors) if scaled else candidate)] for candidate in candidates]

    def _scorer(
        self,
        data: Compressed,
        candidate: Candidate,
        column: int,
        samples: Callable[[], Iterable[Sample]] | None,
    ) -> Callable[[np.ndarray], np.ndarray]:
        if self.penalty != "loo":
            return candidate.path.gcv if self.penalty == "gcv" else candidate.path.reml
        if samples is None:
            raise ValueError(
                'penalty="loo" needs the rows, which a stream does not keep; use "reml" or "gcv"'
            )
        return lambda penalties: np.sum(
            [_left_out_squares(sample.response(column), data, candidate, penalties) for sample in samples()],
            axis=0,
        )

    def _choose(
        self, candidate: Candidate, scorer: Callable[[np.ndarray], np.ndarray], count: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the penalties to average over, their probabilities, and the scores of the search."""
        searched = candidate.path.penalties
        scores = scorer(searched)
        if not isinstance(self.penalty, str):
            return np.array([count * self.penalty]), np.ones(1), scores
        if self.learnt and self.penalty == "reml":
            return searched, candidate.path.posterior[0], scores
        best = int(scores.argmin())
        above, below = searched[max(best - 1, 0)], searched[min(best + 1, len(searched) - 1)]
        close = above * (below / above) ** _REFINED
        return close[[scorer(close).argmin()]], np.ones(1), scores


def _varying(data: Compressed, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flag each direction in turn along which the rows still vary, with the flagged ones projected out.

    Also return directions with the span of those, along which the rows are uncorrelated.
    """
    sizes, squares = np.abs(directions.T), squared_lengths(data.factor.T)
    flags, directions = np.zeros(len(sizes), dtype=bool), directions.copy()
    for k, size in enumerate(sizes):
        column = data.factor @ directions[:, k]
        spread, typical = math.sqrt(column @ column), np.sqrt(np.maximum(squares, 0)) @ size
        if data.dof - np.count_nonzero(flags) > 1 and spread > _NEGLIGIBLE_SPREAD * typical > 0:
            flags[k], loadings = True, column @ data.factor / spread
            directions[:, k + 1 :] -= directions[:, k, None] * (loadings @ directions[:, k + 1 :] / spread)
            squares -= loadings**2
    return flags, directions[:, flags]


def _left_out_squares(
    sample: Sample, data: Compressed, candidate: Candidate, penalties: np.ndarray
) -> np.ndarray:
    """Return the sum of squared errors with each row, or each group, left out of the fit that predicts it."""
    path, scale = candidate.path, np.sqrt(data.weight)
    fixed, rest = data.project(sample.whiten(data.design(sample.rows)) / scale)
    scores = candidate.embedding.embed(rest) @ path.directions.T
    gains = 1 / (path.singular**2 + penalties[:, None])
    targets = sample.whiten(sample.targets - data.offset) / scale - fixed @ data.fitted
    residuals = targets - scores @ (gains * path.singular * path.projections).T
    # A row that alone fixes an unpenalized coefficient cannot be predicted; the slack leaves it out.
    slack = 1e-9
    if sample.groups is None:
        leverages = np.sum(fixed**2, axis=1, keepdims=True) + scores**2 @ gains.T
        return np.sum((residuals / (1 + slack - leverages)) ** 2, axis=0)
    total = np.zeros(len(penalties))
    for rows in np.split(np.argsort(sample.groups), np.cumsum(np.bincount(sample.groups))[:-1]):
        hat = fixed[rows] @ fixed[rows].T + (scores[rows] * gains[:, None, :]) @ scores[rows].T
        errors = np.linalg.solve((1 + slack) * np.eye(len(rows)) - hat, residuals[rows].T[..., None])
        total += np.sum(errors**2, axis=(1, 2))
    return total
