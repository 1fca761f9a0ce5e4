"""Distributed SDCA on two worker processes: 8.4 million rows by 29.9 million columns, 30 entries a row.

``--scale 0.02`` shrinks both dimensions. The rows are simulated on the workers. All columns are equally
likely: that is the worst case for the cache, and it makes the number of rounds the same at every scale.
"""

import argparse
import resource
import time

import dask
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.harness import Ratio, report
from benchmarks.sdca import documents
from fdakacz.solvers import distributed_sdca
from fdakacz.solvers.distributed import _load, _local_pass, _shard, _terms

ROWS, COLUMNS, BLOCKS, WORKERS = 8_400_000, 29_900_000, 20, 2
LOSS, GAP = "squared_hinge", 1e-3  # The penalty is 1/n, and the gap is a share of the objective.
MEMORY = 20e9
LINK = 1.25e9  # Bytes a second that the projection assumes for a worker's network link: 10 Gbit/s.
REPLICA_SCALE = 0.002


def shape(scale):
    return round(ROWS * scale / BLOCKS) * BLOCKS, round(COLUMNS * scale)


def peak_bytes():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Linux counts in KiB.


def counters(dask_worker):
    """Return the bytes that a worker has sent to its peers, and the seconds it has spent on rounds."""
    busy = sum(
        seconds
        for key, seconds in dask_worker.digests_total.items()
        if key[-3:] in {(task, "thread-cpu", "seconds") for task in ("local_pass", "terms")}
    )
    return dask_worker.transfer_outgoing_bytes_total, busy


def rounds_needed(workers):
    """Count the rounds that so many workers need, by running their tasks in turn on a small replica."""
    count, columns = shape(REPLICA_SCALE)
    count //= workers
    blocks = [
        _load(documents(count, columns, seed, skew=1), LOSS, 1 / (count * workers)) for seed in range(workers)
    ]
    shards = [_shard([block], count * workers, workers) for block in blocks]
    x, duals = np.zeros(columns), [None] * workers
    for rounds in range(1, 10_000):
        start = x.copy()
        for k, shard in enumerate(shards):
            duals[k], change = _local_pass(shard, duals[k], start, workers, rounds * workers + k)
            x += change
        objective, gap = sum(_terms(shard, dual, x) for shard, dual in zip(shards, duals, strict=True))
        if gap <= GAP * objective:
            return rounds
    raise RuntimeError("the replica did not converge")


def project(columns, work):
    """Print the cost on more workers, given the processor seconds of one round."""
    print(f"\nProjected from the rounds at scale {REPLICA_SCALE}, on links of {8 * LINK / 1e9:g} Gbit/s:\n")
    print("| workers | rounds | MB a round | compute | network | total |\n" + "|---" * 6 + "|")
    for workers in (WORKERS, 10, 100):
        rounds, moved = rounds_needed(workers), 16 * (workers - 1) * columns
        # All the traffic passes the worker that sums.
        compute, network = rounds * work / workers, rounds * moved / LINK
        times = " | ".join(f"{seconds:,.1f} s" for seconds in (compute, network, compute + network))
        print(f"| {workers} | {rounds} | {moved / 1e6:,.0f} | {times} |")
    print()


def measure(scale=1.0):
    count, columns = shape(scale)
    cluster = LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    )
    with cluster, Client(cluster) as client:
        start = time.perf_counter()
        blocks = [dask.delayed(documents)(count // BLOCKS, columns, seed, skew=1) for seed in range(BLOCKS)]
        solution = distributed_sdca(blocks, loss=LOSS, penalty=1 / count, tolerance=GAP)
        elapsed = time.perf_counter() - start
        sent, work = map(sum, zip(*client.run(counters).values(), strict=True))
        memory = sum(client.run(peak_bytes).values()) + peak_bytes()
    rounds = len(solution.history["gap"])
    # The first w goes out to the other workers, and the last to the client, outside the rounds.
    moved = (sent - WORKERS * solution.x.nbytes) / rounds
    print(f"{count:,} rows × {columns:,} columns in {elapsed:.0f} s, simulation included: {solution.reason}.")
    print(f"Each round moved {moved:,.0f} bytes and took {work / rounds:.3g} processor seconds.")
    project(columns, work / rounds)
    yield Ratio(
        "distributed SDCA: gap / objective", solution.gap, float(solution.history["objective"][-1]), GAP, ""
    )
    yield Ratio("distributed SDCA: summed peak memory / 20 GB", memory / 1e9, MEMORY / 1e9, 1, "GB")
    yield Ratio("distributed SDCA: bytes a round / 16(K − 1)d", moved, 16 * (WORKERS - 1) * columns, 1.1, "B")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full rows and columns")
    report(list(measure(parser.parse_args().scale)))
