"""Fits on a real Dask cluster of processes."""

import os
from pathlib import Path

import dask.array
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import fdakacz as fk
from fdakacz.fitting import reduction

pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1", "silence_logs": 100}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def many():
    return fk.theory.hall_horowitz(points=260, curve_noise=0.05).sample(6000)


@pytest.mark.parametrize("worthwhile", [0, np.inf], ids=["reduced", "moments"])
def test_a_fit_and_its_predictions_match_the_local_ones(client, many, regressor, monkeypatch, worthwhile):
    monkeypatch.setattr(reduction, "_WORTHWHILE", worthwhile)
    X, y = many
    lazy = xr.DataArray(dask.array.from_array(X, (1300, 100)), dims=("sample", "t"))
    model = regressor().fit(lazy, dask.array.from_array(y, 500))
    np.testing.assert_allclose(model.predict(lazy), regressor().fit(X, y).predict(X), atol=1e-7)


def test_principal_components_match_the_local_ones(client, many):
    remote, local = (
        fk.FunctionalPCA(3).fit_transform(X) for X in (dask.array.from_array(many[0], (2000, -1)), many[0])
    )
    np.testing.assert_allclose(remote, local, atol=1e-3)


def test_a_fit_survives_the_loss_of_a_worker(client, many, tmp_path):
    X, y = many
    marker = str(tmp_path / "died")

    def die_once(block, block_id):
        if block_id[0] == 2 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return block

    lazy = dask.array.from_array(X, (1000, -1)).map_blocks(die_once, meta=X[:0])
    model = fk.KaczmarzRegressor().fit(lazy, y)
    assert Path(marker).exists()
    np.testing.assert_allclose(model.predict(X), fk.KaczmarzRegressor().fit(X, y).predict(X), atol=1e-7)
