"""Fits that read many rows in chunks, against the exact fit in memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
import xarray as xr

import fdakacz as fk
from fdakacz.fitting import many_rows, reduction, rows

pytestmark = pytest.mark.usefixtures("small_is_large")


@pytest.fixture(scope="module")
def many():
    design = fk.theory.hall_horowitz(points=300, curve_noise=0.05)
    return design, *design.sample(12_000)


def in_memory(estimator, *data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "_MANY", np.inf)
        patch.setattr(rows, "_ALWAYS_MANY", np.inf)
        return estimator.fit(*data)


def reduced(model):
    return len(model.fits_[0].posterior.data.factor) < 80


def distance(model, exact, X):
    """The mean squared difference of two fits, over the exact one's own sampling error."""
    posterior = exact.fits_[0].posterior
    difference = np.asarray(model.predict(X)) - np.asarray(exact.predict(X))
    return np.sum(difference**2) / (posterior.edf * posterior.noise_variance)


@pytest.mark.parametrize("kernel", [None, fk.Sobolev(1)])
def test_curves_of_low_rank_are_reduced_at_no_cost(many, regressor, kernel):
    _, X, y = many
    model = regressor(kernel).fit(X, y)
    assert reduced(model)
    assert distance(model, in_memory(fk.PenalizedRegressor(kernel), X, y), X) < 0.2


@pytest.mark.parametrize("worthwhile", [0, np.inf], ids=["reduced", "moments"])
def test_a_signal_a_million_times_weaker_than_the_curves_is_kept(regressor, monkeypatch, worthwhile):
    monkeypatch.setattr(reduction, "_WORTHWHILE", worthwhile)
    generator = np.random.default_rng(0)
    scores, basis = generator.normal(size=(12_000, 30)), np.linalg.qr(generator.normal(size=(300, 30)))[0].T
    X, signal = 3 + scores * np.geomspace(1, 1e-6, 30) @ basis, scores[:, 0] + scores[:, -1]
    model = regressor().fit(X, signal + generator.normal(0, 0.1, 12_000))
    assert np.std(model.predict(X) - signal) < 0.007


@pytest.mark.parametrize(
    "case", ["rough curves", "last rows differ", "faint spike", "signal under the noise"]
)
def test_the_reduction_never_costs_accuracy_in_silence(many, regressor, case):
    _, X, y = many
    generator, X = np.random.default_rng(1), X.copy()
    if case == "rough curves":
        X += generator.normal(size=X.shape).cumsum(axis=1) / 5
        y = y + X[:, 100] - X[:, 103]
    elif case == "last rows differ":
        X[-4:, 150:153] += 20
        y = y + 3 * (np.arange(len(y)) >= len(y) - 4)
    elif case == "faint spike":
        y = y + X @ np.cos(40 * np.pi * np.linspace(0, 1, 300)) / 150
    else:
        y = y + 1.5 * (X[:, 100] - X[:, 101])
    assert distance(regressor().fit(X, y), in_memory(fk.PenalizedRegressor(), X, y), X) < 0.3


@pytest.mark.parametrize("penalty", ["reml", "loo"])
def test_moments_of_chunks_give_the_exact_fit(monkeypatch, penalty):
    X, y = fk.theory.hall_horowitz(points=60).sample(5000)
    X, weights = X + 1e4, np.random.default_rng(0).integers(0, 3, 5000)
    estimator = fk.PenalizedRegressor(fk.Sobolev(2), penalty)
    monkeypatch.setattr(rows, "_MANY", 100)
    chunked = estimator.fit(X, y, weights).predict(X)
    np.testing.assert_allclose(chunked, in_memory(estimator, X, y, weights).predict(X), atol=1e-7)


def test_covariates_weights_gaps_and_several_responses_are_served(many, regressor):
    design, X, y = many
    generator, X = np.random.default_rng(2), X[:, ::-1].copy()
    X[5000, 7], age = np.nan, generator.normal(size=len(y))
    data = xr.Dataset({"x": (("sample", "t"), X), "age": ("sample", age)}, {"t": design.grid[::-1]})
    with pytest.warns(fk.GapWarning, match="1 missing points in 1 curves, first in curve 5000"):
        model = regressor().fit(data, np.column_stack([y + 2 * age, -y]), generator.uniform(0.5, 2, len(y)))
    assert reduced(model)
    np.testing.assert_allclose(model.coef_.loc["age"], [2, 0], atol=0.02)
    assert design.excess_risk(model.slope_[0]) < 1e-3
    assert design.excess_risk(-model.slope_[1].values) < 1e-3


def test_a_wild_response_among_many_is_listed_and_does_no_harm(many, regressor):
    design, X, y = many
    model = regressor().fit(X, np.where(np.arange(len(y)) == 777, 1e6, y))
    assert model.summary().outliers[0] == 777
    assert design.excess_risk(model.slope_) < 1e-3


@pytest.mark.parametrize("count", [300, 3000, 12_000])
@pytest.mark.parametrize("factor", [20, 1e4])
def test_one_curve_in_the_wrong_units_does_no_harm(many, count, factor):
    design, X, y = many
    X, y = X[:count].copy(), y[:count]
    clean, row = design.excess_risk(fk.PenalizedRegressor().fit(X, y).slope_), np.argsort(y)[count // 4]
    X[row] *= factor
    assert design.excess_risk(fk.PenalizedRegressor().fit(X, y).slope_) < 1.3 * clean


@pytest.mark.parametrize("suffix", ["npy", "nc", "zarr"])
def test_a_float32_file_is_fitted_without_being_loaded(tmp_path, suffix):
    X, y = fk.theory.hall_horowitz(points=400).sample(60_000)
    X, path = X.astype(np.float32), tmp_path / f"curves.{suffix}"
    data = xr.Dataset({"curves": (("sample", "t"), X)})
    if suffix == "npy":
        np.save(path, X)
    elif suffix == "nc":
        data.to_netcdf(path, engine="h5netcdf")
    else:
        data.to_zarr(
            path, encoding={"curves": {"chunks": (1000, 400), "compressors": None}}, consolidated=False
        )
    expected, curves = fk.PenalizedRegressor().fit(X, y), fk.read_curves(path).curves
    tracemalloc.start()
    model = fk.PenalizedRegressor().fit(curves, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    np.testing.assert_allclose(model.slope_.values, expected.slope_.values, atol=1e-8)


@pytest.mark.parametrize("rough", [False, True])
def test_arrays_of_another_library_are_fitted_and_predicted_in_it(many, regressor, rough):
    import array_api_strict as xp

    _, X, y = many
    X = X + rough * np.random.default_rng(0).normal(size=X.shape)
    model = regressor().fit(xp.asarray(X), xp.asarray(y))
    predicted = model.predict(xp.asarray(X))
    assert predicted.__array_namespace__() is xp
    np.testing.assert_allclose(np.asarray(predicted), model.predict(X), atol=1e-10)
    assert distance(model, in_memory(fk.PenalizedRegressor(), X, y), X) < 0.2


@pytest.mark.parametrize(("noise", "units"), [(0.5, 1), (1e-7, 1), (0.5, 1e-45), (0.5, 1e40)])
def test_kaczmarz_uses_single_precision_only_where_it_costs_nothing(monkeypatch, noise, units):
    generator = np.random.default_rng(0)
    X = 1e6 + generator.normal(size=(6000, 40)).cumsum(axis=1)
    y, X = (X - 1e6) @ generator.normal(size=40) + generator.normal(0, noise, 6000), units * X
    model = fk.KaczmarzRegressor().fit(X, y)
    monkeypatch.setattr(many_rows, "_SINGLE_ERROR", 0)
    assert distance(model, fk.KaczmarzRegressor().fit(X, y), X) < 1e-3


def test_a_pickled_model_is_far_smaller_than_its_many_rows(many, regressor):
    _, X, y = many
    assert len(pickle.dumps(regressor(fk.Sobolev(1)).fit(X, y))) < X.nbytes / 10


def test_a_fill_value_in_a_row_of_no_weight_does_no_harm(many, regressor):
    X, y = 1e-3 * many[1][:, ::10], many[2]
    weights = (np.arange(len(y)) > 0) * 1.0
    expected = regressor().fit(X, y, weights)
    assert distance(regressor().fit(np.where(weights[:, None], X, 1e99), y, weights), expected, X) < 1e-3
