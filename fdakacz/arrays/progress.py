"""A progress bar that appears only when work turns out to be long."""

import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TypeVar

_PATIENCE = 1.0  # seconds

Item = TypeVar("Item")
_tracking = ContextVar("tracking", default=False)


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Yield the items, with a bar on standard error from the first second on, if that is a terminal.

    Loops inside a tracked loop draw no bar of their own.
    """
    if len(items) < 2 or _tracking.get():
        yield from items
        return
    _tracking.set(True)
    try:
        start, done = time.monotonic(), 0
        while done < len(items) and time.monotonic() - start < _PATIENCE:
            yield items[done]
            done += 1
        if done < len(items):
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            silent = not (find_spec("ipywidgets") if console.is_jupyter else console.is_terminal)
            if silent:
                yield from items[done:]
                return
            with Progress(console=console, transient=True) as bar:
                yield from bar.track(items[done:], len(items), completed=done, description=description)
    finally:
        _tracking.set(False)
