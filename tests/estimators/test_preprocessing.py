import numpy as np
import pytest
import xarray as xr
from scipy.signal import savgol_filter
from scipy.stats import zscore
from sklearn.pipeline import make_pipeline

import fdakacz as fk


def test_snv_standardizes_each_curve(meat):
    result = fk.SNV().fit_transform(meat.absorbance)
    np.testing.assert_allclose(result, zscore(meat.absorbance.values, axis=1, ddof=1), atol=1e-12)
    assert result.wavelength.units == "nm"
    assert not fk.SNV().fit_transform([[0.1] * 7]).any()


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_derivatives_are_scipys_in_the_units_of_the_axis_whichever_way_it_runs(meat, derivative):
    expected = savgol_filter(meat.absorbance.values, 9, 3, derivative, delta=200 / 99)
    result = fk.SavitzkyGolay(derivative, 9, 3).fit_transform(meat.absorbance[:, ::-1])
    np.testing.assert_allclose(result, expected, atol=1e-9)


def test_derivatives_hold_on_an_uneven_grid():
    t = np.geomspace(1, 5, 200)
    np.testing.assert_allclose(
        fk.SavitzkyGolay(2, 7, 4, grid=t).fit_transform([np.sin(t)])[0], -np.sin(t), atol=1e-3
    )


def test_a_range_ignores_what_lies_outside_it(meat):
    holed = meat.absorbance.where(meat.wavelength > 940)
    model = make_pipeline(fk.Crop(1050, 950), fk.SNV(), fk.PenalizedRegressor(fk.Sobolev(2))).fit(
        holed, meat.fat
    )
    assert model[-1].slope_.points[0] == pytest.approx(951.01, abs=0.01)
    for new in (meat.absorbance[:, 45:], meat.absorbance.values):
        np.testing.assert_allclose(model.predict(new), model.predict(holed))
    with pytest.raises(ValueError, match="holds 0 points of absorbance, which runs from 850 to 1050"):
        fk.Crop(1, 2).fit(holed)


def test_a_pipeline_keeps_the_axis_of_a_plain_array_and_the_covariates_of_a_dataset(meat):
    steps = fk.SNV(grid=meat.wavelength.values), fk.SavitzkyGolay(), fk.PenalizedRegressor(fk.Sobolev(2))
    assert make_pipeline(*steps).fit(meat.absorbance.values, meat.fat.values)[-1].slope_.points[-1] == 1050
    result = fk.SNV().fit_transform(meat[["absorbance", "water"]])
    assert isinstance(result, xr.Dataset)
    assert (result.water == meat.water).all()
