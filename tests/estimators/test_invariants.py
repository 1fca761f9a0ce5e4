"""What must hold for every estimator with a slope."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fdakacz as fk

ESTIMATORS = [
    fk.PenalizedRegressor(),
    fk.PenalizedRegressor(fk.Sobolev(2), "gcv"),
    fk.KaczmarzRegressor(),
    fk.KaczmarzRegressor(precondition=False),
    fk.PCRegressor(),
    fk.PLSRegressor(),
]


@pytest.fixture(params=ESTIMATORS, ids=repr)
def estimator(request):
    return clone(request.param)


@parametrize_with_checks(
    [fk.PenalizedRegressor(), fk.KaczmarzRegressor(), fk.SNV(), fk.SavitzkyGolay(), fk.Crop()]
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_a_prediction_is_the_intercept_plus_the_integral(estimator, simulated):
    X, y, t = simulated
    model = estimator.set_params(grid=t).fit(X, y)
    np.testing.assert_allclose(model.predict(X), model.intercept_ + np.trapezoid(X * model.slope_(t), t))


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    powers=st.tuples(*[st.integers(-12, 12)] * 3),
    shift=st.floats(-100, 100),
    order=st.permutations(range(31)),
)
def test_units_offsets_and_the_order_of_columns_do_not_matter(estimator, simulated, powers, shift, order):
    X, y, t = simulated
    expected = estimator.set_params(grid=t).fit(X, y).predict(X)
    per_t, per_x, per_y = 10.0 ** np.array(powers)
    moved = per_x * (X[:, order] + shift)
    model = estimator.set_params(grid=per_t * (t[order] + shift)).fit(moved, per_y * (y + shift))
    np.testing.assert_allclose(model.predict(moved) / per_y - shift, expected, atol=1e-6)


def test_the_container_does_not_matter(estimator, simulated):
    from skfda import FDataGrid

    X, y, t = simulated
    expected = clone(estimator).set_params(grid=t).fit(X, y)
    array = xr.DataArray(X, {"t": t}, ("sample", "t"))
    frames = pd.DataFrame(X, columns=t), pd.DataFrame(X, columns=[f"nm{point:.12f}" for point in t])
    for container in (array, array.T, array[:, ::-1], array.to_dataset(name="x"), FDataGrid(X, t), *frames):
        model = estimator.fit(container, y)
        np.testing.assert_allclose(model.slope_(t), expected.slope_(t), atol=1e-7)
        np.testing.assert_allclose(model.predict(container), expected.predict(X), atol=1e-8)
        np.testing.assert_allclose(expected.predict(container), expected.predict(X), atol=1e-8)


def test_a_finer_grid_converges_to_the_same_slope(estimator):
    probes, slopes = np.linspace(0, 1, 17), []
    for points in (65, 257, 1025):
        design = fk.theory.hall_horowitz(nu=4, points=points)
        slopes.append(estimator.fit(*design.sample(60)).slope_(probes))
    coarse, fine = (np.abs(slope - slopes[2]).max() for slope in slopes[:2])
    assert fine <= max(coarse / 3, 1e-8)
    assert fine < 0.02 * np.abs(slopes[2]).max()


def test_the_callers_arrays_are_not_written_to(estimator, simulated):
    X, y, t = simulated
    X[3, 4] = np.nan
    for array in (X, y, t):
        array.flags.writeable = False
    with pytest.warns(fk.GapWarning):
        assert np.isfinite(estimator.set_params(grid=t).fit(X, y).predict(X)).all()


@pytest.mark.parametrize("constant", ["curves", "response", "both"])
def test_constant_curves_or_a_constant_response_give_the_mean(estimator, simulated, constant):
    X, y, _ = simulated
    curves = X if constant == "response" else np.tile(X[0], (60, 1))
    y = y if constant == "curves" else np.full(60, 0.3)
    model = estimator.fit(curves, y)
    np.testing.assert_allclose(model.predict(X), y.mean(), atol=1e-12)
    if hasattr(model, "summary"):
        assert np.isfinite(model.predict_interval(X)).all()
        assert np.isfinite(model.slope_.band(simultaneous=True).upper.values).all()
        assert model.summary().p_values["X"] == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y, t: (X[:, 1:], y, t), "30 features, but the grid is expecting 31"),
        (lambda X, y, t: (X, y[1:], t), "X has 60 curves"),
        (lambda X, y, t: (X[0], y, t), "one row per curve"),
        (lambda X, y, t: (X[:1], y[:1], t), "1 sample"),
        (lambda X, y, t: (np.where(X[7, 3] == X, np.inf, X), y, t), "curve 7 holds infinity"),
        (lambda X, y, t: (X, np.where(y == y[5], np.nan, y), t), "first for 5"),
        (lambda X, y, t: (X, np.where(y > 0, "high", "low"), t), "FunctionalClassifier"),
        (lambda X, y, t: (X, y, np.r_[2, t[:-1]]), "2 is repeated"),
        (lambda X, y, t: ([[1, 2], [1, 2, 3]], [1, 2], None), "differ in length"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(estimator, simulated, spoil, message):
    before = estimator.fit(*simulated[:2]).predict(simulated[0])
    X, y, t = spoil(*simulated)
    with pytest.raises(ValueError, match=message):
        estimator.set_params(grid=t).fit(X, y)
    assert (estimator.predict(simulated[0]) == before).all()


def test_it_works_in_a_parallel_grid_search_and_survives_pickling(meat, regressor):
    pipeline = make_pipeline(fk.SNV(), regressor())
    kernels = {f"{regressor.__name__.lower()}__kernel": [fk.Gaussian(10.0), fk.Sobolev(1)]}
    search = GridSearchCV(pipeline, kernels, cv=2, n_jobs=2).fit(meat.absorbance, meat.fat)
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert copy[-1].kernel == fk.Sobolev(1)
    assert (copy.predict(meat.absorbance) == search.predict(meat.absorbance)).all()


def test_a_model_does_not_follow_later_changes_to_its_training_arrays(simulated, regressor):
    X, y, _ = simulated
    new, kernel = X[:5] + 0.1, fk.Sobolev(1)
    expected, model = regressor(kernel).fit(X.copy(), y.copy()), regressor(kernel).fit(X, y)
    X[:], y[:] = 0, 0
    for kept in (pickle.loads(pickle.dumps(model)), model):
        assert kept.diagnostics().equals(expected.diagnostics())
        np.testing.assert_allclose(kept.novelty(new), expected.novelty(new), rtol=1e-9)
