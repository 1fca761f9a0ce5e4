from itertools import combinations

import array_api_strict
import dask.array
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fdakacz as fk
from fdakacz.fitting.selection import predictive_columns

MEAT = fk.load_dataset("tecator")


def simulate(count=300):
    generator = np.random.default_rng(0)
    curves = np.cumsum(generator.normal(size=(count, 60)), axis=1)
    return curves, curves[:, 12] - 2 * curves[:, 30] + curves[:, 41] + 0.3 * generator.normal(size=count)


def unexplained(columns, targets):
    return np.linalg.norm(targets - columns @ np.linalg.lstsq(columns, targets)[0])


def test_it_passes_scikit_learns_checks():
    check_estimator(fk.PointSelector(2, n_curves=1))


def test_the_points_that_drive_a_response_or_a_class_are_found():
    curves, y = simulate()
    assert fk.PointSelector(3).fit(curves, y).get_support(indices=True).tolist() == [12, 30, 41]
    by_class = fk.PointSelector(3).fit(curves, np.where(y > 0, "high", "low"))
    np.testing.assert_allclose(by_class.get_support(indices=True), [12, 30, 41], atol=2)


def test_the_search_comes_near_the_best_of_all_subsets():
    generator = np.random.default_rng(0)
    columns = np.cumsum(generator.normal(size=(30, 14)), axis=1)
    targets = columns @ generator.normal(size=(14, 2))
    best = min(unexplained(columns[:, chosen], targets) for chosen in combinations(range(14), 3))
    assert unexplained(columns[:, predictive_columns(columns, targets, 3)], targets) < 1.1 * best


def test_without_a_response_the_points_and_curves_span_nearly_as_much_as_the_svd():
    centred = MEAT.absorbance.values - MEAT.absorbance.values.mean(axis=0)
    selector = fk.PointSelector(5, n_curves=5).fit(MEAT.absorbance)
    best = np.linalg.norm(np.linalg.svd(centred, compute_uv=False)[5:])
    assert unexplained(centred[:, selector.get_support()], centred) < 2 * best
    assert unexplained(centred[selector.curves_].T, centred.T) < 2 * best


@pytest.mark.parametrize("last", [LinearRegression(), fk.PenalizedRegressor()])
def test_ten_wavelengths_predict_fat_in_a_pipeline(last):
    pipeline = make_pipeline(fk.PointSelector(), last).fit(MEAT.absorbance[:170], MEAT.fat[:170])
    assert pipeline.score(MEAT.absorbance[170:], MEAT.fat[170:]) > 0.93


def test_labelled_curves_keep_their_axis():
    from skfda import FDataGrid

    selector = fk.PointSelector(4).fit(MEAT.absorbance, MEAT.fat)
    expected = MEAT.absorbance.sel(wavelength=selector.points_)
    kept = selector.transform(MEAT.absorbance)
    assert (kept == expected).all() and kept.shape == (215, 4) and kept.wavelength.units == "nm"
    pd.testing.assert_frame_equal(selector.transform(MEAT.absorbance.to_pandas()), expected.to_pandas())
    functions = selector.transform(FDataGrid(MEAT.absorbance.values, MEAT.wavelength.values))
    np.testing.assert_array_equal(functions.grid_points[0], selector.points_)
    np.testing.assert_allclose(selector.get_feature_names_out().astype(float), selector.points_)


def test_the_support_is_in_the_order_of_the_users_columns():
    (curves, y), order = simulate(), np.random.default_rng(0).permutation(60)
    selector = fk.PointSelector(3, grid=order).fit(curves[:, order], y)
    assert sorted(selector.points_) == [12, 30, 41]
    np.testing.assert_array_equal(order[selector.get_support()], selector.points_)
    np.testing.assert_array_equal(
        selector.transform(curves[:, order]), curves[:, order][:, selector.get_support()]
    )


@pytest.mark.parametrize("convert", [dask.array.from_array, array_api_strict.asarray])
def test_curves_kept_elsewhere_give_the_same_choice(convert):
    curves, y = simulate()
    for target in (y, None):
        kept = fk.PointSelector(3, n_curves=2).fit_transform(convert(curves), target)
        np.testing.assert_array_equal(np.asarray(kept), fk.PointSelector(3).fit_transform(curves, target))


def test_pixels_are_chosen_from_images():
    images = np.random.default_rng(0).normal(size=(100, 5, 6))
    selector = fk.PointSelector(1, grid=(np.arange(5), 10 * np.arange(6))).fit(images, images[:, 3, 2])
    assert np.ravel(selector.points_).tolist() == [3, 20]
    np.testing.assert_array_equal(selector.transform(images)[:, 0], images[:, 3, 2])


def test_more_points_than_the_curves_rank_are_still_distinct():
    curves = np.outer(np.arange(4.0), np.arange(12.0))
    for target in (None, np.arange(4.0), np.ones(4)):
        assert fk.PointSelector(8).fit(curves, target).get_support().sum() == 8
    with pytest.raises(ValueError, match="n_points is 13"):
        fk.PointSelector(13).fit(curves)
