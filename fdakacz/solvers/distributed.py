"""SDCA on a Dask cluster (Yang, 2013). Rows and dual variables stay on their workers; only w travels.

Every step is a pure task with a fixed seed. So when a worker is lost, Dask reloads its blocks and replays
the rounds so far, and the answer is the same.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import getitem
from typing import Any

import numpy as np

from fdakacz.sketching.checks import Matrix, Seed, require_count

from .dual_ascent import sweep
from .risk import Progress, Risk, checked_risk, checked_weights
from .solution import Solution


def distributed_sdca(
    blocks: Sequence[Any],
    *,
    loss: str = "squared",
    penalty: float,
    tolerance: float = 1e-3,
    max_rounds: int = 100,
    client: Any = None,
    random_state: Seed = 0,
) -> Solution:
    """Minimize mean ℓ(zᵢ·w, yᵢ) + λ‖w‖²/2 over blocks of rows that live on a cluster's workers.

    In a round, each of the K workers makes one pass of :func:`sdca` over its own rows, with the dual's
    quadratic term multiplied by K, and one of them sums the changes in w. That moves 16(K − 1)d bytes,
    whatever the number of rows. The rounds needed grow with K, at worst in proportion.

    Parameters
    ----------
    blocks : sequence of dask.delayed objects or futures
        Each gives ``(rows, targets)`` or ``(rows, targets, weights)``, with rows dense or sparse. To survive
        the loss of a worker, a block must be a computation that can be repeated, not scattered data.
    loss, penalty, tolerance, random_state
        As in :func:`sdca`.
    max_rounds : int
    client : distributed.Client, optional
        By default the current one.

    Returns
    -------
    Solution
        With the ``gap`` of the whole problem. ``dual`` is None: those variables are never gathered.
        Within the tolerance, the answer depends on which worker Dask gave each block.

    Examples
    --------
    With a client connected, and a function ``load`` that returns a file's rows and labels::

        blocks = [dask.delayed(load)(path) for path in paths]
        solution = distributed_sdca(blocks, loss="hinge", penalty=1e-6)
    """
    import dask
    import distributed

    require_count(len(blocks), "the number of blocks")
    require_count(max_rounds, "max_rounds")
    progress = Progress(tolerance)
    generator = np.random.default_rng(random_state)
    client = client or distributed.get_client()
    loaded = client.compute([dask.delayed(_load)(block, loss, penalty) for block in blocks])
    counts, dimensions, masses = zip(*client.gather(client.map(_describe, loaded)), strict=True)
    if len(set(dimensions)) > 1:
        raise ValueError(f"the blocks have {sorted(set(dimensions))} columns; give them all the same number")
    if not sum(masses):
        raise ValueError("the weights of every block are zero; give some row a weight above 0")
    holders = client.who_has(loaded)
    held = defaultdict(list)
    for block in loaded:
        held[min(holders[block.key], default=None)].append(block)

    def on(worker: str | None, function: Any, *arguments: Any) -> Any:
        # A loose restriction keeps the task beside its rows, and lapses if the worker is lost.
        place = {"workers": worker, "allow_other_workers": True} if worker else {}
        return client.submit(function, *arguments, pure=False, **place)

    first = next(iter(held))
    shards = {worker: on(worker, _shard, own, sum(masses), len(held)) for worker, own in held.items()}
    duals = dict.fromkeys(shards)
    del loaded, held, block  # Or Dask would count the rows twice against the workers' memory.
    x = on(first, np.zeros, dimensions[0])
    for rounds in range(1, max_rounds + 1):  # noqa: B007
        changes = []
        for worker, shard in shards.items():
            result = on(worker, _local_pass, shard, duals[worker], x, len(shards), generator.integers(2**63))
            duals[worker] = on(worker, getitem, result, 0)
            changes.append(on(worker, getitem, result, 1))
        x = on(first, sum, changes, x)
        del result, changes
        terms = [on(worker, _terms, shard, duals[worker], x) for worker, shard in shards.items()]
        progress.steps += sum(counts)
        if progress.record(*np.sum(client.gather(terms), axis=0)):
            break
    return progress.solution(x.result(), None, f"round {rounds} on {len(shards)} of the workers")


def _load(block: tuple[Matrix, ...], loss: str, penalty: float) -> Risk:
    """Check a block. Its shares are its weights, until the total of all blocks is known."""
    rows, targets, weights = (*block, None)[:3]
    risk = checked_risk(rows, targets, loss, penalty, None)
    return replace(risk, shares=checked_weights(weights, len(risk.targets)))


def _describe(risk: Risk) -> tuple[int, int, float]:
    return *risk.rows.shape, risk.shares.sum()


def _shard(blocks: list[Risk], mass: float, workers: int) -> list[Risk]:
    """Return a worker's own problems. Dividing λ by K multiplies the dual's quadratic term by K."""
    return [replace(risk, shares=risk.shares / mass, penalty=risk.penalty / workers) for risk in blocks]


def _local_pass(
    shard: list[Risk], duals: list[np.ndarray] | None, x: np.ndarray, workers: int, seed: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return a worker's next dual variables, and its change in w."""
    generator = np.random.default_rng(seed)
    duals = [dual.copy() for dual in duals] if duals else [np.zeros(len(risk.targets)) for risk in shard]
    local = x.copy()
    for block in generator.permutation(len(shard)):
        sweep(shard[block], generator.permutation(len(duals[block])), local, duals[block])
    local -= x
    local /= workers
    return duals, local


def _terms(shard: list[Risk], duals: list[np.ndarray], x: np.ndarray) -> np.ndarray:
    """Return a worker's parts of the objective and of the gap. The K local penalties add up to λ."""
    sums = sum(np.sum(risk.row_terms(x, dual), axis=1) for risk, dual in zip(shard, duals, strict=True))
    return sums + np.array([shard[0].penalty * (x @ x) / 2, 0])
