"""The kinds of slope that the default fit considers, from smooth to rough."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fdakacz.curves.grid import Grid, trapezoid_weights
from fdakacz.curves.terms import Layout
from fdakacz.fitting.compression import Compressed
from fdakacz.rkhs.embedding import Dense, Diagonal, Embedding, Joint, product
from fdakacz.rkhs.kernels import Gaussian, Sobolev


@dataclass(frozen=True)
class Family:
    """A prior for the slope: a Sobolev process of some ``order``, or independent bumps of some ``width``.

    Attributes
    ----------
    width : float
        As a share of the domain; 0 is one bump per grid point.
    reach : float
        How far along the domain the bumps' variances are pooled as they are learnt.
    handicap : float
        Taken off the log marginal likelihood, for what learning those variances gains by chance.
    doubt : float
        Taken off as well when bands are drawn. Slopes with no continuity at all are rare, and the least
        belief in them makes a band useless.
    """

    name: str
    order: int = 0
    width: float = 0.0
    reach: float = 0.0
    handicap: float = 0.0
    doubt: float = 0.0


# By the number of axes. Chosen together on 18 real tasks and 11 simulated designs, where neighbouring values
# moved the mean error by under 1%, and a further width of bump gained nothing.
_SMOOTH = (Family("Sobolev(2)", order=2), Family("Sobolev(1)", order=1))
_LADDERS = {
    1: (
        *_SMOOTH,
        Family("bumps", width=1 / 30, reach=0.05, handicap=3.0),
        Family("single points", reach=0.1, handicap=1.0, doubt=3.0),
    ),
    2: (
        *_SMOOTH,
        Family("bumps", width=1 / 12, reach=0.15, handicap=3.0),
        Family("single points", reach=0.15, handicap=3.0, doubt=3.0),
    ),
}
# The Sobolev families are drawn through this many knots per axis. Finer detail is left to the bumps.
_KNOTS = {1: 64, 2: 20}
# If the steps of an axis differ by this factor, each family is also tried with distance counted in steps.
_UNEVEN = 3.0


@dataclass(frozen=True, eq=False)
class Prior:
    """A family laid on a grid. ``pool`` is a factor of the smoother of its variances, if it learns them."""

    name: str
    embedding: Embedding
    pool: Embedding | None = None
    handicap: float = 0.0
    doubt: float = 0.0


def ladder(grid: Grid) -> list[list[Prior]]:
    """Return the priors for a grid, rung by rung from smooth to rough."""
    measures = {"": [axis.unit for axis in grid.axes]}
    if any(steps.max() > _UNEVEN * steps.min() for steps in map(np.diff, measures[""])):
        measures[", by grid steps"] = [np.linspace(0, 1, size) for size in grid.shape]
    return [
        [_lay(replace(family, name=family.name + suffix), axes) for suffix, axes in measures.items()]
        for family in _LADDERS[len(grid.axes)]
    ]


def _lay(family: Family, axes: list[np.ndarray]) -> Prior:
    embeddings: list[Embedding] = []
    pools: list[Embedding] = []
    for points in axes:
        weights, centres = trapezoid_weights(points), points
        if family.order:
            embeddings.append(
                Dense(weights[:, None] * _sobolev_basis(family.order, _KNOTS[len(axes)], points))
            )
            continue
        if family.width:
            centres = _spaced(family.width)
            embeddings.append(Dense(weights[:, None] * Gaussian(family.width)(points[:, None], centres)))
        else:
            embeddings.append(Diagonal(np.sqrt(weights)))
        # Two Gaussian smoothers in a row make one, at a cost linear in the number of bumps.
        half = family.reach / np.sqrt(2)
        pools.append(Dense(Gaussian(half)(centres[:, None], _spaced(half, margin=2 * half))))
    pool = product(pools, tuple(embedding.size for embedding in embeddings)) if pools else None
    return Prior(family.name, product(embeddings, tuple(map(len, axes))), pool, family.handicap, family.doubt)


def _spaced(step: float, margin: float = 0.0) -> np.ndarray:
    return np.linspace(-margin, 1 + margin, round((1 + 2 * margin) / step) + 1)


def _sobolev_basis(order: int, knots: int, points: np.ndarray) -> np.ndarray:
    factor, places = _sobolev_factor(order, knots), points * (knots - 1)
    left = np.minimum(places.astype(int), knots - 2)
    basis = np.diff(factor, axis=0).take(left, axis=0)
    basis *= (places - left)[:, None]
    basis += factor.take(left, axis=0)
    return basis


@cache
def _sobolev_factor(order: int, knots: int) -> np.ndarray:
    points = np.linspace(0, 1, knots)
    wide = Sobolev(order).embedding(points).embed(np.diag(1 / trapezoid_weights(points)))
    return np.ascontiguousarray(np.transpose(np.linalg.qr(wide.T, mode="r")))


def joint_embedding(data: Compressed, layout: Layout, embeddings: list[Embedding], balanced: bool) -> Joint:
    """Return the terms' embeddings as one. If ``balanced``, several terms start on an equal footing."""
    sizes = [embedding.size for embedding in embeddings]
    widths = tuple(term.grid.size for term in layout.terms)
    joint = Joint(tuple(embeddings), widths, 1 + layout.spans[0].start, np.ones(sum(sizes)))
    if not balanced or len(embeddings) == 1:
        return joint
    norms = np.array([np.linalg.norm(part) for part in joint.split(joint.embed(data.factor))])
    return replace(
        joint, scales=np.repeat(np.divide(1, norms, out=np.zeros(len(norms)), where=norms > 0), sizes)
    )
