import numpy as np
import pytest

import fdakacz as fk
from fdakacz.curves.grid import Axis, Grid


def test_a_slope_is_callable_anywhere_in_its_domain_and_nowhere_else():
    slope = fk.Slope(Grid((Axis.of([10, 20, 40], "nm"),)), np.array([1.0, 3.0, -1.0]))
    assert slope(15) == 2
    assert slope([[10, 30]]).tolist() == [[1, 1]]
    with pytest.raises(ValueError, match=r"nm = 41 lies outside .* 10 to 40"):
        slope([20, 41])
    with pytest.raises(ValueError, match="no band"):
        slope.band()


def test_labels_and_units_reach_xarray_scikit_fda_and_the_plot(meat):
    slope = fk.PenalizedRegressor(fk.Sobolev(2)).fit(meat.absorbance, meat.fat).slope_
    array, ax = slope.to_xarray(), slope.plot()
    assert array.dims == ("wavelength",)
    assert array.wavelength.units == "nm"
    assert array.units.startswith("%/")
    assert array.interp(wavelength=930.5).item() == pytest.approx(slope(930.5))
    assert slope.to_fdatagrid()(930.5).item() == pytest.approx(slope(930.5))
    assert "nm" in ax.get_xlabel()
    assert array.units in ax.get_ylabel()
    assert len(ax.collections) == 2


def test_bands_are_nested(simulated, regressor):
    X, y, t = simulated
    slope = regressor(grid=t).fit(X, y).slope_
    uppers = [slope, slope.band(0.5).upper, slope.band(0.95).upper, slope.band(0.95, simultaneous=True).upper]
    assert (np.diff([upper.values for upper in uppers], axis=0) > 0).all()
    with pytest.raises(ValueError, match=r"pass 0\.95"):
        slope.band(95)


def test_names_with_dollar_signs_are_drawn_as_text(meat):
    X = meat.absorbance[:40].assign_attrs(units=r"$\bad{$")
    X = X.assign_coords(sample=[f"${k}_{{$" for k in range(40)])
    y = meat.fat[:40].values + 100 * (np.arange(40) == 3)
    model = fk.PenalizedRegressor().fit(X, y)
    model.slope_.plot().figure.canvas.draw()
    axes = model.plot_diagnostics()
    axes[0, 0].figure.canvas.draw()
    assert r"\$3_{\$" in [text.get_text() for text in axes[0, 0].texts]
