import numpy as np
import pytest
import xarray as xr
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fdakacz as fk
from fdakacz.curves.grid import trapezoid_weights

both = pytest.mark.parametrize("Model", [fk.PCRegressor, fk.PLSRegressor])
MEAT = fk.load_dataset("tecator")


@both
def test_they_pass_scikit_learns_checks(Model):
    check_estimator(Model())


def test_pcr_is_least_squares_on_the_principal_scores():
    peer = make_pipeline(fk.FunctionalPCA(7), LinearRegression()).fit(MEAT.absorbance, MEAT.fat)
    ours = fk.PCRegressor(7).fit(MEAT.absorbance, MEAT.fat)
    np.testing.assert_allclose(ours.predict(MEAT.absorbance), peer.predict(MEAT.absorbance), atol=1e-6)


def test_pls_is_scikit_learns_on_weighted_curves_and_its_slope_gives_its_predictions():
    t = MEAT.wavelength.values
    weighted = MEAT.absorbance.values * np.sqrt(trapezoid_weights(t))
    expected = PLSRegression(9, scale=False).fit(weighted, MEAT.fat).predict(weighted)
    ours = fk.PLSRegressor(9).fit(MEAT.absorbance, MEAT.fat)
    np.testing.assert_allclose(ours.predict(MEAT.absorbance), expected, atol=1e-6)
    integrals = np.trapezoid(MEAT.absorbance.values * ours.slope_(t), t)
    np.testing.assert_allclose(ours.intercept_ + integrals, expected, atol=1e-6)


@both
def test_the_chosen_count_is_the_best_of_separate_fits_on_whole_groups(Model):
    curves, y, groups = MEAT.absorbance.values[:48, ::10], MEAT.fat.values[:48], np.arange(48) // 8

    def error(count):
        held = [groups == group for group in range(6)]
        return sum(np.sum((Model(count).fit(curves[~h], y[~h]).predict(curves[h]) - y[h]) ** 2) for h in held)

    assert Model().fit(curves, y, groups=groups).n_components_ == min(range(1, 11), key=error)


@both
def test_covariates_are_not_shrunk(Model):
    dose = xr.DataArray(np.random.default_rng(0).normal(size=215) * 1e-9, dims="sample")
    data = MEAT[["absorbance"]].assign(dose=dose)
    plain, shifted = (Model(3).fit(data, MEAT.fat + effect * dose) for effect in (0, 5e9))
    assert shifted.coef_["dose"] - plain.coef_["dose"] == pytest.approx(5e9)
    np.testing.assert_allclose(shifted.slope_.values, plain.slope_.values, atol=1e-8)


@both
def test_each_response_is_fitted_as_if_alone_and_units_do_not_matter(Model):
    together = Model().fit(MEAT.absorbance, MEAT[["fat", "water"]]).predict(MEAT.absorbance)
    scaled = 1e-9 * MEAT.absorbance.values + 1e-8
    alone = Model().fit(scaled, 1e-20 * MEAT.water.values).predict(scaled)
    np.testing.assert_allclose(together.sel(response="water"), 1e20 * alone, rtol=1e-6)


@both
def test_constant_curves_or_a_constant_response_give_the_mean(Model):
    curves, y = MEAT.absorbance.values[:20], MEAT.fat.values[:20]
    np.testing.assert_allclose(Model().fit(np.full((20, 100), 0.1), y).predict(curves), y.mean())
    np.testing.assert_allclose(Model().fit(curves, np.full(20, 0.7)).predict(curves), 0.7)


@both
def test_no_more_components_are_used_than_the_curves_have(Model):
    heights = np.arange(12.0)
    model = Model(5).fit(np.outer(heights, [0, 1, 0, 0, 0, 0]), heights**2)
    assert model.n_components_ == 1
    assert model.intercept_ == pytest.approx(np.polyfit(heights, heights**2, 1)[1])
