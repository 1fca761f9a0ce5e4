"""Results that most fits are never asked for, and that are worked out when they are."""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

Value = TypeVar("Value", covariant=True)
Result = TypeVar("Result")


class Deferred(Generic[Value]):
    """``function(*arguments)``, not yet called. The arguments must not be arrays that the user can change."""

    def __init__(self, function: Callable[..., Value], *arguments: Any) -> None:
        self._state: Any = partial(function, *arguments)

    @property
    def value(self) -> Value:
        if isinstance(state := self._state, partial):
            state = self._state = state()  # which lets the arguments go
        return state

    def __getstate__(self) -> dict[str, Any]:
        return {"_state": self.value}  # which is smaller than the rows that it comes from


def now(result: Deferred[Result] | Result) -> Result:
    """Return a result, whether or not it was deferred."""
    return result.value if isinstance(result, Deferred) else result
