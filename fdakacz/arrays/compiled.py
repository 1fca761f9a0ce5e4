"""How the row-by-row loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, so that dot products vectorize, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with numba on the first call, and keep the result on disk where a folder is writable."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)
