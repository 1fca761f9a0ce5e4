"""Passes over rows, a chunk at a time, wherever the rows are kept.

A *source* has a ``shape`` and can be indexed by rows: an array of any library, a memory map, a Dask array,
or a variable that xarray reads from a file on demand.
"""

import math
import mmap
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
from array_api_compat import array_namespace, is_dask_array

from fdakacz.arrays.namespace import Array, like, on_device, to_host
from fdakacz.arrays.progress import track

Source: TypeAlias = Any
Result = TypeVar("Result")

# Entries per chunk. On a CPU a chunk stays in the last cache; a device needs far more to stay busy.
_HOST_CHUNK = 2**21
_DEVICE_CHUNK = 2**28
# Work that grows as the square of the width is bound by arithmetic, and is a sixth faster in longer chunks.
_HEAVY = 4
_MERGED_AT_ONCE = 8
_SCATTERED_ROWS = 100  # read from a memory map at once: each may bring in megabytes around it


def read(source: Source, rows: slice | np.ndarray) -> Array:
    """Return some rows in memory, on the source's device. Row numbers must increase."""
    if not on_device(source):
        mapping = _read_only_mapping(source)
        if mapping is not None:
            # Pages that were read would otherwise count as the process's memory until the whole file did.
            mapping.madvise(mmap.MADV_DONTNEED)
            if not isinstance(rows, slice) and len(rows) > _SCATTERED_ROWS:
                batches = np.split(rows, range(_SCATTERED_ROWS, len(rows), _SCATTERED_ROWS))
                return np.concatenate([read(source, batch) for batch in batches])
        return to_host(source[rows].compute() if is_dask_array(source) else source[rows])
    if isinstance(rows, slice):
        return source[rows, ...]
    xp = array_namespace(source)
    return xp.take(source, like(rows, source, xp.int64), axis=0)


def _read_only_mapping(source: Source) -> mmap.mmap | None:
    """Return the file mapping behind a source, if dropping its pages can lose nothing."""
    owner = source
    while isinstance(owner, np.ndarray):
        if isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap):
            return owner.base if owner.mode == "r" and hasattr(mmap, "MADV_DONTNEED") else None
        owner = owner.base
    return None


def fold(
    function: Callable[..., Result],
    merge: Callable[[Result, Result], Result],
    sources: Sequence[Source],
    heavy: bool = False,
) -> Result:
    """Call ``function`` on each chunk of the sources' rows, and ``merge`` the results in order.

    If a source is a Dask array, both run on its workers.
    """
    if any(map(is_dask_array, sources)):
        return _fold_on_workers(function, merge, sources, heavy)
    return reduce(merge, _results(function, sources, heavy))


def stack(function: Callable[..., Array], sources: Sequence[Source], heavy: bool = False) -> Array:
    """Call ``function``, which gives a row for each row, on each chunk of the sources; join the results."""
    if any(is_dask_array(source) or on_device(source) for source in sources):
        return concatenate(fold(lambda *chunk: [function(*chunk)], operator.add, sources, heavy))
    count, start = sources[0].shape[0], 0
    for block in _results(function, sources, heavy):
        if not start:
            whole = block if len(block) == count else np.empty((count, *block.shape[1:]), block.dtype)
        if whole is not block:
            whole[start : start + len(block)] = block
        start += len(block)
    return whole


def _results(function: Callable[..., Result], sources: Sequence[Source], heavy: bool) -> Iterator[Result]:
    count, width = sources[0].shape[0], sum(math.prod(source.shape[1:]) for source in sources)
    entries = _DEVICE_CHUNK if any(map(on_device, sources)) else _HOST_CHUNK * (_HEAVY if heavy else 1)
    size = max(1, entries // width)
    chunks = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    return (function(*(read(source, rows) for source in sources)) for rows in track(chunks, "Reading curves"))


def concatenate(blocks: Sequence[Array], axis: int = 0) -> Array:
    """Join blocks on the device of the one that has a device. A lone block is not copied."""
    if len(blocks) == 1:
        return blocks[0]
    model = next(filter(on_device, blocks), None)
    if model is None:
        # Rows are read one at a time later, so they are laid out that way whatever the blocks' order.
        shape = list(blocks[0].shape)
        shape[axis] = sum(block.shape[axis] for block in blocks)
        return np.concatenate(
            blocks, axis=axis, out=np.empty(shape, np.result_type(*{b.dtype for b in blocks}))
        )
    moved = [block if on_device(block) else like(to_host(block), model) for block in blocks]
    return array_namespace(model).concat(moved, axis=axis)


def _fold_on_workers(
    function: Callable[..., Result], merge: Any, sources: Sequence[Source], heavy: bool
) -> Result:
    import dask
    import dask.array

    heights = next(source for source in sources if is_dask_array(source)).chunks[0]
    columns = []
    for source in sources:
        chunks = (heights, *source.shape[1:])
        array = source if is_dask_array(source) else dask.array.from_array(source, chunks, name=False)
        columns.append(map(dask.delayed(to_host), array.rechunk(chunks).to_delayed().ravel()))
    # A Dask block may be far larger than a chunk, so each worker folds its own.
    tasks = [
        dask.delayed(fold)(function, merge, list(blocks), heavy) for blocks in zip(*columns, strict=True)
    ]
    while len(tasks) > 1:
        starts = range(0, len(tasks), _MERGED_AT_ONCE)
        tasks = [dask.delayed(reduce)(merge, tasks[start : start + _MERGED_AT_ONCE]) for start in starts]
    return tasks[0].compute()
