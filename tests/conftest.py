from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fdakacz as fk
from fdakacz.arrays import chunks
from fdakacz.fitting import reduction


@pytest.fixture(scope="session")
def meat():
    return fk.load_dataset("tecator")


@pytest.fixture(scope="session")
def gasoline():
    return fk.load_dataset("gasoline")


@pytest.fixture
def simulated():
    """Sixty curves on an uneven grid from 2 to 7, with a smooth slope and some noise."""
    generator = np.random.default_rng(1)
    unit = np.linspace(0, 1, 31) ** 1.2
    waves = np.cos(np.pi * np.outer(np.arange(20), unit)) / np.arange(1, 21)[:, None]
    X = generator.normal(size=(60, 20)) @ waves + 0.02 * generator.normal(size=(60, 31)) + 3
    y = np.trapezoid(X * np.sin(4 * unit), unit) + 0.05 * generator.normal(size=60)
    return X, y, 2 + 5 * unit


@pytest.fixture(params=[fk.PenalizedRegressor, fk.KaczmarzRegressor], ids=["penalized", "kaczmarz"])
def regressor(request):
    return request.param


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(params=["array_api_strict", "torch", "torch on a GPU", "cupy on a GPU"])
def to_device(request):
    """A function that moves an array into another library. Those that are missing are skipped."""
    name, *gpu = request.param.split()
    library = pytest.importorskip(name)
    if gpu and not library.cuda.is_available():
        pytest.skip("there is no GPU")
    if name == "array_api_strict":  # like a GPU, this device refuses to be read by NumPy
        return partial(library.asarray, device=library.Device("device1"))
    return partial(library.asarray, device="cuda" if gpu else "cpu") if name == "torch" else library.asarray


@pytest.fixture
def small_is_large(monkeypatch):
    """Have a few thousand curves reduced, and read in several chunks."""
    monkeypatch.setattr(reduction, "_WORTHWHILE", 0)
    monkeypatch.setattr(chunks, "_HOST_CHUNK", 200_000)
    monkeypatch.setattr(chunks, "_DEVICE_CHUNK", 1_000_000)
