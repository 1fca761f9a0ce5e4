"""The one result type of every solver."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fdakacz.arrays.namespace import Array


@dataclass(frozen=True, eq=False)
class Solution:
    """What a solver found, and how and why it stopped.

    Attributes
    ----------
    x : array of shape (d,)
        The answer.
    steps : int
        Rows visited, counting repeats; 0 for a direct solve.
    converged : bool
        Whether a stopping rule was met, as opposed to the budget of steps running out.
    reason : str
        Why the solver stopped, as a phrase for people to read.
    history : mapping of str to array
        What was recorded along the way, one entry per checkpoint.
    dual : array of shape (n,), optional
        The dual variables, from solvers that have them.
    gap : float, optional
        The duality gap at ``x``, an upper bound on its distance from the optimal objective.
    """

    x: Array = field(repr=False)
    steps: int
    converged: bool
    reason: str
    history: Mapping[str, Array] = field(default_factory=dict, repr=False)
    dual: Array | None = field(default=None, repr=False)
    gap: float | None = None
