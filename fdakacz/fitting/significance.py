"""The test of β = 0 for one curve."""

from dataclasses import replace

import numpy as np

from fdakacz.arrays.linalg import truncated_svd
from fdakacz.curves.terms import Layout
from fdakacz.fitting.posterior import Posterior
from fdakacz.rkhs.kernels import Sobolev, embedding_on
from fdakacz.solvers.path import Path

_DRAWS = 9999
# A statistic looks at about this many principal directions. The signal may lie in the first, or far down.
_DEPTHS = (1, 3, 10, 30)


def p_value(posterior: Posterior, layout: Layout, term: int) -> float:
    """Return the p-value of β = 0 for one term, given the covariates and the other curves.

    The statistics are the shares of the response's variance that ridge fits of several depths explain. They
    use no kernel learnt from this term, and are compared with those of responses rotated at random, which is
    exact for normal noise. The smallest of their p-values is calibrated on the same draws.
    """
    data, span, lead = posterior.data, layout.spans[term], posterior.components[0]
    # The null spaces of the curves' kernels are part of what is tested.
    freed = data.fixed[1 + layout.spans[0].start :].any(axis=0)
    factor = np.vstack([data.loadings[freed], data.factor])
    targets, dof = np.vstack([data.fitted[freed], data.targets]), data.dof + np.count_nonzero(freed)
    own = embedding_on(layout.terms[term].grid, Sobolev(0)).embed(factor[:, 1 + span.start : 1 + span.stop])
    if len(layout.terms) > 1:
        scales = lead.embedding.scales.copy()
        scales[scales == 0] = 1e4 * scales.max()  # unpenalized, so as good as unbounded
        lead.embedding.split(scales)[term][:] = 0
        left, singular, _ = truncated_svd(replace(lead.embedding, scales=scales).embed(factor))
        removed = left * (1 - np.sqrt(lead.penalty / (singular**2 + lead.penalty)))
        own, targets = (matrix - removed @ (left.T @ matrix) for matrix in (own, targets))
    (path,) = Path.each(own, targets, dof)
    rank = len(path.singular)
    if not rank or not targets.any():
        return 1.0
    depths = np.minimum(_DEPTHS, max(1, min(rank, int(dof) // 2)))
    fitted = 1 - path.shrinkage(path.singular[depths - 1] ** 2)
    generator = np.random.default_rng(0)
    squares = np.vstack([path.projections**2, generator.standard_normal((_DRAWS, rank)) ** 2])
    rest = np.append(path.residual, generator.gamma(max(dof - rank, 0) / 2, 2, _DRAWS))
    statistics = squares @ fitted.T / (squares.sum(axis=1) + rest)[:, None]
    above = [len(column) - np.searchsorted(np.sort(column), column * (1 - 1e-9)) for column in statistics.T]
    smallest = np.min(above, axis=0)
    return float(np.mean(smallest <= smallest[0]))
