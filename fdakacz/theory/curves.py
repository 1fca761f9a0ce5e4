"""The theory for curves: under a kernel K, a curve X is the row a = ∫X(s)K_s ds."""

from dataclasses import replace
from typing import Any

import numpy as np

from fdakacz.curves.predictors import Predictors
from fdakacz.rkhs.kernels import KernelLike, embedding_on
from fdakacz.solvers.orders import Order
from fdakacz.theory.designs import Design
from fdakacz.theory.operators import Operator
from fdakacz.theory.systems import RandomSystem, random_system, row_operator


def curve_operator(X: Any, kernel: KernelLike, *, grid: Any = None, order: Order = "uniform") -> Operator:
    """Return L for observed curves under a kernel.

    ``X`` and ``grid`` are as for the estimators, with one curve per sample. The curves are taken as they
    are: centre them first to describe a fit with an intercept.

    Examples
    --------
    >>> from fdakacz.rkhs.kernels import Sobolev
    >>> from fdakacz.theory import hall_horowitz
    >>> curve_operator(hall_horowitz().sample(200)[0], Sobolev(1)).rank
    50
    """
    return row_operator(_embed(X, grid, kernel), order)


def design_operator(design: Design, kernel: KernelLike) -> Operator:
    """Return K^½CK^½ over its trace, exactly, where C is the covariance of a design's recorded curves.

    This is L when curves are drawn in proportion to ‖a‖². It is L for plain draws too if ‖a‖ and a/‖a‖ are
    independent, which they are not in the built-in designs: there, give a sample to `curve_operator`.
    """
    factors = design.components
    if design.curve_noise:
        points = design.curve_noise * np.eye(design.slope.size).reshape(-1, *design.slope.shape)
        factors = np.concatenate([factors, points])
    return row_operator(_embed(factors, design.grid, kernel), "norm")


def design_system(
    design: Design,
    kernel: KernelLike,
    n: int,
    *,
    order: Order = "uniform",
    random_state: int | np.random.Generator | None = 0,
) -> RandomSystem:
    """Return the iteration on ``n`` curves from a design, ready for the bounds and the exact recursion.

    Its solution is the slope of least kernel norm that these curves cannot tell from the true one, so ‖e‖
    is an error in the kernel's norm. The coordinates are the eigenvectors of L, largest eigenvalue first.

    Examples
    --------
    >>> from fdakacz.rkhs.kernels import Sobolev
    >>> from fdakacz.theory import hall_horowitz
    >>> design_system(hall_horowitz(), Sobolev(2), 200).A.shape
    (200, 50)
    """
    if design.curve_noise:
        raise ValueError(
            f"curve_noise is {design.curve_noise} but the theory needs exact rows; use study to simulate it"
        )
    X, y = replace(design, sigma=0.0).sample(n, random_state)
    rows = _embed(X, design.grid, kernel)
    # The recursion costs d² a row, and the rows span far fewer dimensions than the grid has points.
    rows = rows @ row_operator(rows, order).eigenvectors
    return random_system(rows, np.linalg.lstsq(rows, y)[0], sigma=design.sigma, order=order)


def _embed(X: Any, grid: Any, kernel: KernelLike) -> np.ndarray:
    predictors = Predictors.for_fit(X, grid)
    terms, covariates = predictors.layout.terms, predictors.layout.covariates
    if len(terms) != 1 or covariates:
        names = ", ".join([term.name for term in terms] + [covariate.name for covariate in covariates])
        raise ValueError(f"X holds {names} but the theory takes one curve per sample; pass that variable")
    rows = predictors.take()
    predictors.report_gaps()
    return embedding_on(terms[0].grid, kernel).embed(rows)
