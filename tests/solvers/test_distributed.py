import os
import signal

import dask
import numpy as np
import pytest
import scipy.sparse
from distributed import Client, LocalCluster

from fdakacz.solvers import distributed_sdca, sdca
from fdakacz.solvers.risk import Progress

GENERATOR = np.random.default_rng(0)
ROWS = (
    scipy.sparse.random_array((8000, 500), density=0.04, format="csr", rng=0, data_sampler=GENERATOR.normal)
    / 5
)
LABELS = np.sign(ROWS.sum(axis=1) + 0.3 * GENERATOR.normal(size=8000))
WEIGHTS = np.linspace(0, 2, 8000)
PENALTY = 1e-3


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def placed_blocks(client):
    """Return four uneven blocks, spread over the workers."""
    workers = list(client.nthreads())
    parts = np.split(np.arange(8000), [1000, 3000, 5500])
    return [
        client.submit(
            tuple,
            (ROWS[part], LABELS[part], WEIGHTS[part]),
            workers=workers[place % len(workers)],
            allow_other_workers=True,
            pure=False,
        )
        for place, part in enumerate(parts)
    ]


def assert_optimal(solution, loss):
    local = sdca(ROWS, LABELS, loss=loss, penalty=PENALTY, weights=WEIGHTS, tolerance=1e-10)
    assert solution.converged
    assert -1e-9 < solution.history["objective"][-1] - local.history["objective"][-1] <= solution.gap
    assert PENALTY * np.sum((solution.x - local.x) ** 2) / 2 <= solution.gap


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_cluster_reaches_the_local_optimum_and_moves_only_w(client, loss):
    def sent():
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    before = sent()
    solution = distributed_sdca(placed_blocks(client), loss=loss, penalty=PENALTY, client=client)
    assert_optimal(solution, loss)
    assert "2 of the workers" in solution.reason
    assert sent() - before < 1.2 * 2 * solution.x.nbytes * (len(solution.history["gap"]) + 2)


def test_blocks_of_different_widths_are_refused(client):
    blocks = [dask.delayed((np.ones((2, width)), np.ones(2))) for width in (2, 3)]
    with pytest.raises(ValueError, match=r"\[2, 3\] columns"):
        distributed_sdca(blocks, penalty=1, client=client)


def test_the_loss_of_a_worker_does_not_change_the_answer(client, monkeypatch):
    def solve():
        return distributed_sdca(placed_blocks(client), penalty=PENALTY, tolerance=1e-5, client=client)

    undisturbed, record, victim = solve(), Progress.record, next(iter(client.cluster.workers.values()))

    def record_then_kill(progress, objective, gap):
        if len(progress.checkpoints) == 2:
            os.kill(victim.pid, signal.SIGTERM)
        return record(progress, objective, gap)

    before = victim.worker_address
    monkeypatch.setattr(Progress, "record", record_then_kill)
    solution = solve()
    monkeypatch.undo()
    assert before not in client.nthreads()
    assert_optimal(solution, "squared")
    np.testing.assert_allclose(solution.x, undisturbed.x, atol=1e-12)
