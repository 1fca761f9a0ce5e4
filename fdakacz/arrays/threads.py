"""How many threads the linear algebra gets."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# On smaller matrices, waking a second thread costs more than it saves.
_THREADS_PAY = 1_000_000


def blas_threads_for(height: int, width: int) -> AbstractContextManager[Any]:
    """Return a context in which work on a matrix of this shape runs on a single thread, if that is faster."""
    return nullcontext() if height * width >= _THREADS_PAY else _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
