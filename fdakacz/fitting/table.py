"""Many rows, with their responses and weights placed beside the curves."""

import operator
from dataclasses import dataclass

from fdakacz.arrays.namespace import Array
from fdakacz.curves.predictors import Predictors
from fdakacz.solvers.moments import Moments


@dataclass(frozen=True, eq=False)
class Table:
    """What a pass reads. On a device, a single operation on a million numbers of the host would outlast it.

    Attributes
    ----------
    predictors : Predictors
    targets : array of shape (n, responses), on the curves' device
    weights : array of shape (n,), on the curves' device
    count : float
        The number of rows, less those of negligible weight.
    """

    predictors: Predictors
    targets: Array
    weights: Array
    count: float

    def moments(self) -> Moments:
        """Return the moments of the rows and responses, in one pass."""
        return self.predictors.fold(
            lambda chunk, *rest: Moments.of(chunk.matrix(), *rest),
            operator.add,
            self.targets,
            self.weights,
            heavy=True,
        )
