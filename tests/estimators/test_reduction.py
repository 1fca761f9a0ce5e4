import numpy as np
import pytest
import xarray as xr
from sklearn.exceptions import ConvergenceWarning

import fdakacz as fk


def simulate(count, points, rank=8, noise=0.0):
    generator, t = np.random.default_rng(0), np.linspace(0, 1, points)
    orders = np.arange(1, rank + 1)
    curves = generator.normal(size=(count, rank)) / orders @ np.cos(np.pi * np.outer(orders, t))
    curves += noise * generator.normal(size=curves.shape)
    signal = np.trapezoid(curves * np.sin(5 * t), t)
    return curves, 3 + signal + 0.3 * signal.std() * generator.normal(size=count), 3 + signal


def distance(model, reference):
    return np.linalg.norm(model.slope_.values - reference.slope_.values) / np.linalg.norm(
        reference.slope_.values
    )


@pytest.mark.parametrize("projection", ["gaussian", "sparse", "fast"])
def test_a_reduction_beyond_the_curves_rank_changes_nothing(projection):
    curves, y, _ = simulate(100, 600)
    for Model, target in [(fk.PenalizedRegressor, y), (fk.FunctionalClassifier, y > 3)]:
        reduced = Model(reduction=fk.Reduction(16, projection)).fit(curves, target)
        assert distance(reduced, Model().fit(curves, target)) < 1e-4


@pytest.mark.parametrize("kernel", [fk.Sobolev(0), fk.Sobolev(2)])
def test_with_a_stated_kernel_even_a_tiny_reduction_reaches_the_full_optimum(kernel):
    curves, y, _ = simulate(80, 400, rank=60, noise=0.1)
    data = xr.Dataset({"curve": (("sample", "t"), curves), "age": ("sample", np.arange(80.0))})
    for Model, target in [(fk.PenalizedRegressor, y), (fk.FunctionalClassifier, y > 3)]:
        reduced = Model(kernel, 1e-5, reduction=4).fit(data, target)
        assert distance(reduced, Model(kernel, 1e-5).fit(data, target)) < 5e-3


def test_dual_recovery_is_near_and_naive_recovery_far_and_both_warn():
    curves, y, _ = simulate(100, 3000, rank=4)
    exact, errors = fk.PenalizedRegressor(fk.Sobolev(0), 1e-3).fit(curves, y), {}
    for recovery in ("dual", "naive"):
        with pytest.warns(ConvergenceWarning, match=recovery):
            model = fk.PenalizedRegressor(fk.Sobolev(0), 1e-3, reduction=fk.Reduction(800, recovery=recovery))
            errors[recovery] = distance(model.fit(curves, y), exact)
    assert errors["dual"] < 0.3 < 1 < errors["naive"]


def test_noisy_images_are_fitted_as_well_and_keep_their_resolution_and_bands():
    curves, y, signal = simulate(400, 900, noise=0.2)
    images = curves.reshape(-1, 30, 30)
    plain, reduced = (fk.PenalizedRegressor(reduction=r).fit(images[:150], y[:150]) for r in (None, 24))
    errors = [np.std(model.predict(images[150:]) - signal[150:]) for model in (plain, reduced)]
    assert errors[1] < 1.2 * errors[0]
    assert reduced.slope_.band().upper.values.shape == (30, 30)


@pytest.mark.parametrize(
    "kind", ["sparse", "gaussian", "fast", "uniform", "norm", "leverage", "root_leverage"]
)
def test_a_row_sketch_is_about_as_good_as_that_many_curves_and_its_intervals_cover(kind):
    curves, y, signal = simulate(3000, 30, noise=0.01)
    model = fk.PenalizedRegressor(reduction=fk.RowSketch(500, kind), grid=np.linspace(1, 0, 30)).fit(
        curves, y
    )
    assert np.mean((model.predict(curves) - signal) ** 2) < 3 * np.var(y - signal) * 9 / 500
    limits = model.predict_interval(curves)
    assert np.mean((limits[:, 0] < y) & (y < limits[:, 1])) == pytest.approx(0.95, abs=0.03)


def test_a_row_sketch_respects_weights_and_covariates():
    curves, y, _ = simulate(2000, 20)
    sex, spoilt = np.array(["f", "m"])[np.arange(2000) % 2], np.arange(2000) < 500
    data = xr.Dataset({"curve": (("sample", "t"), curves), "sex": ("sample", sex)})
    model = fk.PenalizedRegressor(reduction=fk.RowSketch(400)).fit(
        data, y + (sex == "m") + 9 * spoilt, ~spoilt
    )
    assert (model.coef_["sex[m]"], model.intercept_) == pytest.approx((1, 3), abs=0.05)


def test_a_row_sketch_larger_than_the_data_is_the_plain_fit():
    curves, y, _ = simulate(50, 20)
    sketched = fk.PenalizedRegressor(reduction=fk.RowSketch()).fit(curves, y)
    assert distance(sketched, fk.PenalizedRegressor().fit(curves, y)) == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reduction": 0}, "size is 0"),
        ({"reduction": "fast"}, "number of dimensions"),
        ({"reduction": fk.Reduction(recovery="dual")}, "needs a stated kernel"),
        ({"reduction": 8, "constraint": "convex"}, "leave reduction out"),
        ({"reduction": fk.RowSketch(), "loss": "robust"}, "neither groups nor a robust loss"),
    ],
)
def test_what_is_not_served_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        fk.PenalizedRegressor(**settings).fit(*simulate(20, 10)[:2])
