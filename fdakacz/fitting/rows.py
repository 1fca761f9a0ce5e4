"""Training rows as a fit reads them: held in memory, or read in chunks because they are many."""

from typing import TypeAlias

import numpy as np

from fdakacz.arrays.linalg import require_factorable
from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.dependence import comparable_rows, replicate_scale
from fdakacz.fitting.few_rows import FewRows
from fdakacz.fitting.many_rows import ManyRows
from fdakacz.fitting.sample import Sample
from fdakacz.fitting.smoothing import Smoothing

# Rows are many once there are this many, and twice as many as columns: then no single row has much
# leverage, and a few copies cannot make a fit interpolate. Past the second number they are many anyway.
_MANY, _ALWAYS_MANY = 4000, 10_000
# Up to this many entries, rows that repeat a few specimens are read into memory, however many they are.
_MERGEABLE = 20_000_000

Rows: TypeAlias = FewRows | ManyRows


def training_rows(
    predictors: Predictors,
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    smoothing: Smoothing,
    random_state: int,
) -> Rows:
    """Return the rows in the form that suits their number."""
    layout, usable = predictors.layout, np.flatnonzero(weights > 0)
    if len(usable) < 2:
        raise ValueError("there is 1 sample, but a slope needs at least 2; pass more curves")
    if groups is None and len(usable) > min(max(_MANY, 2 * layout.width), _ALWAYS_MANY):
        few = comparable_rows(targets) if len(targets) * layout.width <= _MERGEABLE else None
        if few is None or replicate_scale(predictors.take(few), targets[few]) is None:
            return ManyRows(predictors, targets, weights, usable, random_state)
    require_factorable(len(usable), layout.width)
    rows = predictors.take(usable if len(usable) < len(weights) else slice(None))
    codes = None if groups is None else np.unique(groups[usable], return_inverse=True)[1]
    return FewRows.of(layout, usable, Sample(rows, targets[usable], weights[usable], codes), smoothing)
