import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from fdakacz import KaczmarzRegressor, PenalizedRegressor, Sobolev
from fdakacz.fitting.reservoir import KEPT, Reservoir
from fdakacz.fitting.sample import Sample
from fdakacz.io.models import load, save
from fdakacz.solvers import Block, Decaying, FiniteHorizon
from fdakacz.theory.designs import bump, hall_horowitz

DESIGN = hall_horowitz(points=51)
X, Y = DESIGN.sample(6000, 1)
MODELS = [
    KaczmarzRegressor(),
    KaczmarzRegressor(Sobolev(2), forgetting=0.995, average="polynomial"),
    KaczmarzRegressor(precondition=False, step=Decaying(1.0, 0.2)),
    PenalizedRegressor(),
]
BOTH = [KaczmarzRegressor, PenalizedRegressor]


def feed(model, curves, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(curves[start : start + size], y[start : start + size])
    return model


def risk(model, design=DESIGN):
    return design.excess_risk(model.slope_.values) + model.intercept_**2


def exact_risk(curves, y, design=DESIGN):
    return risk(PenalizedRegressor(loss="squared").fit(curves, y), design)


EXACT = exact_risk(X, Y)


def streamed_risk(curves, y, **settings):
    return risk(KaczmarzRegressor(**settings).partial_fit(curves, y))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_chunks_and_a_save_in_the_middle_do_not_change_the_model(model, tmp_path):
    expected = feed(clone(model), X[:4500], Y[:4500], 1000).predict(X)
    save(feed(clone(model), X[:2700], Y[:2700], 1), tmp_path / "stream.npz")
    resumed = feed(load(tmp_path / "stream.npz"), X[2700:4500], Y[2700:4500], 7)
    np.testing.assert_allclose(resumed.predict(X), expected, rtol=0, atol=1e-8)


@settings(max_examples=8)
@given(st.lists(st.integers(1, 99), max_size=6, unique=True))
def test_reading_the_model_between_chunks_does_not_change_it(cuts):
    model = KaczmarzRegressor(Sobolev(1))
    expected = clone(model).partial_fit(X[:100], Y[:100]).predict(X[:9])
    for rows in np.split(np.arange(100), sorted(cuts)):
        predictions = model.partial_fit(X[rows], Y[rows]).predict(X[:9])
    np.testing.assert_allclose(predictions, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("design", [hall_horowitz(1.1), hall_horowitz(4), bump()], ids=["1.1", "4", "bump"])
def test_one_pass_is_nearly_as_good_as_the_exact_fit(design):
    curves, y = design.sample(15_000)
    assert risk(KaczmarzRegressor().partial_fit(curves, y), design) < 1.2 * exact_risk(curves, y, design)


def test_the_steps_and_not_only_the_pilot_improve_the_slope():
    curves, y = DESIGN.sample(8192, 2)
    model = KaczmarzRegressor().partial_fit(curves[:4097], y[:4097])
    exact = PenalizedRegressor().fit(curves, y).predict(X)
    before = np.mean((model.predict(X) - exact) ** 2)
    assert np.mean((model.partial_fit(curves[4097:], y[4097:]).predict(X) - exact) ** 2) < before / 5


@pytest.mark.parametrize("average", ["none", "uniform"])
def test_the_textbook_stream_is_the_recursion_on_running_means(average):
    curves, y, w = X[:1100], Y[:1100], DESIGN.weights
    slope, slopes = np.zeros(len(w)), [np.zeros(len(w))]
    for k in range(1, len(y)):
        a, target = curves[k] - curves[: k + 1].mean(axis=0), y[k] - y[: k + 1].mean()
        slope = slope + 0.5 * (target - a @ (w * slope)) * a / (a @ (w * a))
        slopes.append(slope)
    expected = slope if average == "none" else np.mean(slopes, axis=0)
    model = KaczmarzRegressor(Sobolev(0), precondition=False, step=0.5, average=average).partial_fit(
        curves, y
    )
    np.testing.assert_allclose(model.slope_.values, expected, atol=1e-9)
    assert model.intercept_ == pytest.approx(y.mean() - curves.mean(axis=0) @ (w * expected))


def test_the_first_curve_gives_a_prediction():
    np.testing.assert_allclose(KaczmarzRegressor().partial_fit(X[:1], Y[:1]).predict(X[:3]), Y[0])


def test_units_and_offsets_do_not_matter():
    scaled = KaczmarzRegressor().partial_fit(1e3 * X + 1e5, 1e-4 * Y + 1).predict(1e3 * X + 1e5)
    np.testing.assert_allclose(
        1e4 * (scaled - 1), KaczmarzRegressor().partial_fit(X, Y).predict(X), atol=1e-6
    )


@pytest.mark.parametrize("kind", BOTH)
def test_memory_does_not_grow_with_the_stream(kind):
    model = kind(Sobolev(2))
    for seed in range(8):
        model.partial_fit(*DESIGN.sample(6000, seed))
    assert len(pickle.dumps(model)) < 2.2 * KEPT * X[0].nbytes


def test_the_reservoir_is_a_uniform_sample():
    numbers, reservoir = np.arange(50_000.0), Reservoir()
    for rows in np.split(numbers, 100):
        reservoir = reservoir.offered(Sample(rows[:, None], rows[:, None], np.ones(len(rows))), seed=0)
    counts = np.histogram(reservoir.sample().rows, 4, (0, 50_000))[0]
    assert counts.sum() == KEPT
    np.testing.assert_allclose(counts, KEPT / 4, rtol=0.15)


@pytest.mark.parametrize("row", [0, 100, 3000, 5999])
@pytest.mark.parametrize(("factor", "shift"), [(1, 1e6), (1e6, 0), (30, 0)])
def test_a_gross_outlier_does_no_harm(row, factor, shift):
    curves, y = X.copy(), Y.copy()
    curves[row] *= factor
    y[row] += shift
    assert streamed_risk(curves, y) < 2 * EXACT


@pytest.mark.parametrize("row", [0, 3000])
@pytest.mark.parametrize("curve", [0 * X[0], 0 * X[0] + 3, X[9]], ids=["zero", "flat", "stuck"])
def test_a_dead_instrument_does_no_harm(row, curve):
    curves, y = np.insert(X, [row] * 2000, curve, axis=0), np.insert(Y, [row] * 2000, Y[:2000])
    assert risk(feed(KaczmarzRegressor(), curves, y, 700)) < 1.5 * EXACT


def test_faint_first_curves_do_no_harm():
    curves = np.vstack([X[:2500] / 10, X[2500:]])
    y = Y + (curves - X) @ (DESIGN.weights * DESIGN.slope)
    assert streamed_risk(curves, y) < 2 * exact_risk(curves, y)


def test_a_sorted_stream_costs_little():
    assert streamed_risk(X[np.argsort(Y)], np.sort(Y)) < 3 * EXACT


def test_forgetting_follows_a_slope_that_flips():
    y = np.append(-Y[:3500], Y[3500:])
    assert streamed_risk(X, y, forgetting=0.995) < 0.02
    assert streamed_risk(X, y) > 10


@pytest.mark.parametrize("kind", BOTH)
def test_weights_favour_precise_rows_and_zero_drops_a_row(kind):
    noisy = np.arange(len(Y)) % 2 == 0
    y = Y + noisy * np.random.default_rng(0).normal(0, 5, len(Y))
    assert risk(kind().partial_fit(X, y, np.where(noisy, 1, 101))) < risk(kind().partial_fit(X, y)) / 5
    dropped = kind().partial_fit(X, y, ~noisy).partial_fit(X[:2], y[:2], [0, 0])
    np.testing.assert_allclose(dropped.predict(X), kind().partial_fit(X[1::2], y[1::2]).predict(X), atol=1e-8)


@pytest.mark.parametrize("kind", BOTH)
def test_covariates_and_several_responses_are_served(kind):
    generator = np.random.default_rng(0)
    age, sex = generator.normal(50, 10, len(Y)), generator.choice(["f", "m"], len(Y))
    data = xr.Dataset({"curves": (("sample", "t"), X), "age": ("sample", age), "sex": ("sample", sex)})
    y = pd.DataFrame({"first": Y + 0.1 * age, "second": 2 * (sex == "m") - Y})
    model = kind().partial_fit(data.isel(sample=slice(50)), y[:50])
    model.partial_fit(data.isel(sample=slice(50, None)), y[["second", "first"]][50:])
    np.testing.assert_allclose(model.coef_, [[0.1, 0], [0, 2]], atol=0.04)
    assert model.predict_interval(data).shape == (len(Y), 2, 2)
    with pytest.raises(ValueError, match="y has 1 responses but the model has 2"):
        model.partial_fit(data, Y)


@pytest.mark.parametrize("count", [40, 1500, 4500])
@pytest.mark.parametrize("kind", BOTH)
def test_partial_fit_continues_a_fit(kind, count):
    model = kind().fit(X[:count], Y[:count])
    before = model.predict(X)
    assert np.std(model.partial_fit(X[[count]], Y[[count]]).predict(X) - before) < 5 / count
    assert risk(model.partial_fit(X[count + 1 :], Y[count + 1 :])) < 1.3 * EXACT
    assert model.summary().samples == pytest.approx(len(Y), rel=0.01)


@pytest.mark.parametrize("kind", BOTH)
def test_fit_forgets_a_stream(kind):
    model = kind().partial_fit(X, -Y).fit(X[:60], Y[:60]).partial_fit(X[60:70], Y[60:70])
    fresh = kind().fit(X[:60], Y[:60]).partial_fit(X[60:70], Y[60:70])
    np.testing.assert_array_equal(model.predict(X), fresh.predict(X))


@pytest.mark.parametrize("kind", BOTH)
def test_a_failure_leaves_the_model_as_it_was(kind, monkeypatch):
    monkeypatch.setattr("fdakacz.estimators.streaming._READ_AT_ONCE", 1)  # so that it fails midway
    model, broken = kind().partial_fit(X[:100], Y[:100]), X.copy()
    broken[-1, 3] = np.inf
    untouched = deepcopy(model)
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(broken, Y)
    np.testing.assert_array_equal(*(each.partial_fit(X, Y).predict(X) for each in (model, untouched)))


@pytest.mark.parametrize("kind", BOTH)
def test_the_model_keeps_no_view_of_the_callers_arrays(kind):
    model, curves, y = kind(), np.empty_like(X[:10]), np.empty(10)
    for start in range(0, 200, 10):
        curves[:], y[:] = X[start : start + 10], Y[start : start + 10]
        model.partial_fit(curves, y)
    np.testing.assert_allclose(model.predict(X), kind().partial_fit(X[:200], Y[:200]).predict(X), atol=1e-8)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_streamed_model_knows_its_uncertainty_and_reading_it_stores_nothing(model):
    model = clone(model).partial_fit(X, Y)
    state, (curves, y) = dict(vars(model)), DESIGN.sample(4000, 7)
    lower, upper = model.predict_interval(curves).T
    assert 0.93 < np.mean((lower < y) & (y < upper)) < 0.97
    assert model.summary().noise == pytest.approx(0.5, rel=0.15)
    assert model.novelty(curves).max() < 1 < model.novelty(10 * curves[:20]).min()
    assert vars(model).keys() == state.keys()
    assert all(vars(model)[name] is value for name, value in state.items())


def test_a_streams_band_is_the_exact_fits():
    ours, exact = (
        np.array([limit.values for limit in model.slope_.band()])
        for model in (KaczmarzRegressor().partial_fit(X, Y), PenalizedRegressor().fit(X, Y))
    )
    assert np.abs(ours - exact).mean() < 0.1 * np.mean(exact[1] - exact[0])


@pytest.mark.parametrize("count", [30, 3000])
@pytest.mark.parametrize("arguments", [(), (Sobolev(2), "gcv"), (Sobolev(1), 1e-4)], ids=repr)
def test_merged_moments_give_the_penalized_fit(arguments, count):
    weights, model = np.random.default_rng(0).uniform(0.5, 2, count), PenalizedRegressor(*arguments)
    for rows in np.array_split(np.arange(count), 7):
        model.partial_fit(X[rows], Y[rows], weights[rows])
    exact = PenalizedRegressor(*arguments, loss="squared").fit(X[:count], Y[:count], weights)
    np.testing.assert_allclose(model.predict_interval(X[:50]), exact.predict_interval(X[:50]), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KaczmarzRegressor(order="cyclic"), "order is 'cyclic'"),
        (KaczmarzRegressor(passes=3), "passes is 3"),
        (KaczmarzRegressor(update=Block(4)), "update is"),
        (KaczmarzRegressor(sparsity=1, precondition=False), "sparsity is 1"),
        (KaczmarzRegressor(average="tail"), "need the number of rows"),
        (KaczmarzRegressor(step=FiniteHorizon(0.5, 0.5)), "need the number of rows"),
        (KaczmarzRegressor(step=2), r"steps in \(0, 2\)"),
        (KaczmarzRegressor(forgetting=0), "forgetting is 0"),
        (KaczmarzRegressor(forgetting=0.9, precondition=False), "neither covariates nor forgetting"),
        (PenalizedRegressor(penalty="loo"), "penalty='loo' is not served"),
        (PenalizedRegressor(loss="robust"), "loss='robust' is not served"),
    ],
)
def test_settings_that_a_stream_cannot_serve_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X[:5], Y[:5])
    assert "layout_" not in vars(model)
