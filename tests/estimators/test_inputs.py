"""Curves as people have them: gaps, other grids, covariates, images and several responses."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdakacz as fk


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2)))


def test_new_curves_on_another_grid_are_aligned_and_must_cover_the_domain(meat, regressor):
    model = regressor().fit(meat.absorbance, meat.protein)
    expected = model.predict(meat.absorbance)
    finer = meat.absorbance.interp(wavelength=np.linspace(1050, 850, 333), method="cubic")
    assert rmse(model.predict(finer), expected) < 0.01
    shuffled = meat.absorbance[:, np.random.default_rng(0).permutation(100)]
    assert rmse(model.predict(shuffled), expected) < 1e-8
    with pytest.raises(ValueError, match=r"must cover 850 to 1050"):
        model.predict(meat.absorbance[:, 5:])


def test_a_frames_columns_are_matched_by_name(simulated):
    X, y, _ = simulated
    frame = pd.DataFrame(X, columns=[a + b for a in "abcd" for b in "stuvwxyz"][:31])
    model = fk.PenalizedRegressor().fit(frame, y)
    np.testing.assert_allclose(model.predict(frame.iloc[:, ::-1]), model.predict(X))
    with pytest.raises(ValueError, match="lacks the column 'as'"):
        model.predict(frame.rename(columns={"as": "other"}))


def test_a_response_left_among_a_frames_curves_is_refused(simulated):
    X, y, _ = simulated
    with pytest.raises(ValueError, match="column 'fat' of X"):
        fk.PenalizedRegressor().fit(pd.DataFrame(X).add_prefix("nm").assign(fat=y), y)


def test_a_response_left_in_a_dataset_is_refused(meat):
    with pytest.raises(ValueError, match="fat is both a response and"):
        fk.PenalizedRegressor().fit(meat, meat.fat)


def test_a_labelled_response_is_matched_by_identifier(meat):
    model = fk.PenalizedRegressor(fk.Sobolev(2))
    expected = model.fit(meat.absorbance, meat.fat).intercept_
    assert model.fit(meat.absorbance, meat.fat[::-1]).intercept_ == expected
    with pytest.raises(ValueError, match="no entry for sample 1;"):
        model.fit(meat.absorbance[:100], meat.fat[100:200])


def test_predictions_keep_identifiers_and_units(meat, regressor):
    model = regressor().fit(meat.absorbance, meat.fat)
    predicted = model.predict(meat.absorbance[5:8])
    assert (predicted.name, predicted.units, predicted["sample"].values.tolist()) == (
        "fat",
        "%",
        ["6", "7", "8"],
    )
    assert model.predict_interval(meat.absorbance[5:8]).limit.values.tolist() == ["lower", "upper"]
    assert model.predict(meat.absorbance[5]).item() == pytest.approx(predicted[0].item())


def test_gaps_are_filled_and_reported_and_cost_little(meat, regressor):
    X, y = meat.absorbance.values, meat.fat.values
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, X)
    with pytest.warns(fk.GapWarning, match=f"filled {np.isnan(holed[:160]).sum()} missing points"):
        model = regressor().fit(holed[:160], y[:160])
    with pytest.warns(fk.GapWarning):
        error = rmse(model.predict(holed[160:]), y[160:])
    assert len(model.diagnostics()) == 160
    assert model.summary().filled == np.isnan(holed[:160]).sum()
    assert error < 1.5 * rmse(regressor().fit(X[:160], y[:160]).predict(X[160:]), y[160:])


@pytest.mark.filterwarnings("ignore::fdakacz.GapWarning")
@pytest.mark.parametrize("name", ["tecator", "gasoline"])
def test_a_new_curves_gap_is_filled_from_the_training_curves(name):
    data = fk.load_dataset(name)
    X, y = data.absorbance.values, data["fat" if name == "tecator" else "octane"].values
    model, holed = fk.PenalizedRegressor().fit(X[::2], y[::2]), X[1::2].copy()
    holed[:, X.shape[1] * 35 // 100 : X.shape[1] * 43 // 100] = np.nan
    lower, upper = model.predict_interval(holed).T
    assert rmse(model.predict(holed), y[1::2]) < 1.5 * rmse(model.predict(X[1::2]), y[1::2])
    assert np.mean((lower < y[1::2]) & (y[1::2] < upper)) > 0.85


@pytest.mark.filterwarnings("ignore::fdakacz.GapWarning")
def test_a_gap_that_nothing_can_fill_widens_the_interval():
    X = np.random.default_rng(0).normal(size=(900, 20))
    y = X.sum(axis=1) + np.random.default_rng(1).normal(0, 0.1, 900)
    model, X[400:, 5:9] = fk.PenalizedRegressor().fit(X[:400], y[:400]), np.nan
    lower, upper = model.predict_interval(X[400:]).T
    assert 0.92 < np.mean((lower < y[400:]) & (y[400:] < upper)) < 0.98


def test_a_model_with_no_grid_takes_labelled_columns_by_position(simulated):
    X, y, _ = simulated
    model = fk.PenalizedRegressor().fit(X, y)
    np.testing.assert_allclose(model.predict(pd.DataFrame(X).rename(columns=str)), model.predict(X))


def test_a_coordinate_that_describes_the_points_is_not_the_axis(meat):
    X = meat.absorbance.assign_coords(deviation=0.01 * meat.absorbance, saturated=meat.absorbance > 4)
    assert fk.PenalizedRegressor(fk.Sobolev(2)).fit(X, meat.fat).slope_.points[0] == 850


def test_pandas_objects_are_matched_by_index_in_fit_and_score(simulated):
    X, y, _ = simulated
    frame = pd.DataFrame(X, [f"s{k}" for k in range(60)]).convert_dtypes()
    frame.iloc[0, 3], shuffled = pd.NA, pd.Series(y, frame.index).sort_values()
    with pytest.warns(fk.GapWarning):
        assert fk.PenalizedRegressor().fit(frame, shuffled).score(frame, shuffled) > 0.95


def test_clock_times_in_a_frames_columns_are_an_axis(simulated):
    X, y, _ = simulated
    frame = pd.DataFrame(X, columns=[f"{k // 2}:{30 * (k % 2):02}" for k in range(31)])
    model = fk.PenalizedRegressor().fit(frame.sort_index(axis=1), y)
    assert model.slope_("8:30") == pytest.approx(
        fk.PenalizedRegressor(grid=np.arange(31) / 2).fit(X, y).slope_(8.5)
    )


def test_a_long_table_of_irregular_visits_is_fitted_and_matched_by_patient():
    generator = np.random.default_rng(0)
    visits = pd.DataFrame(
        {"patient": np.repeat(np.arange(1001, 1151), 7), "month": generator.uniform(0, 24, 1050)}
    )
    level = pd.Series(generator.normal(size=150), range(1001, 1151))
    curves = fk.read_curves(visits.assign(pressure=level[visits.patient].values + visits.month / 24)).curves
    with pytest.warns(fk.GapWarning, match="over 33% of the domain"):
        assert fk.PenalizedRegressor().fit(curves, level.sort_values()).score(curves, level.values) > 0.98
    with pytest.warns(fk.GapWarning), pytest.raises(ValueError, match="no entry for sample 1001"):
        fk.PenalizedRegressor().fit(curves, level.rename({1001: 2001}))


def test_a_word_among_a_covariates_numbers_is_refused(meat):
    ages = np.where(np.arange(215) == 3, "unknown", np.arange(215) % 40)
    with pytest.raises(ValueError, match="age holds 'unknown' among numbers"):
        fk.PenalizedRegressor().fit(meat[["absorbance"]].assign(age=("sample", ages)), meat.fat)


def test_a_masked_response_is_missing(simulated):
    X, y, _ = simulated
    with pytest.raises(ValueError, match="NaN or infinite"):
        fk.PenalizedRegressor().fit(X, np.ma.masked_less(y, np.median(y)))


def test_a_categorical_of_numbers_is_a_category(meat):
    data = meat[["absorbance"]].assign(batch=("sample", pd.Categorical(np.arange(215) % 3)))
    model = fk.PenalizedRegressor(fk.Sobolev(2)).fit(data, meat.fat)
    assert list(model.coef_.index) == ["batch[1]", "batch[2]"]
    assert (model.predict(data.assign(batch=("sample", np.arange(215.0) % 3))) == model.predict(data)).all()


def test_a_wide_gap_names_its_curve_and_zero_is_a_value(meat):
    X = meat.absorbance.copy()
    X[6, 20:70] = 0
    assert fk.PenalizedRegressor(fk.Sobolev(2)).fit(X, meat.fat).n_filled_ == 0
    X[6, 20:70] = np.nan
    with pytest.raises(ValueError, match="curve 7 has no value"):
        fk.PenalizedRegressor().fit(X, meat.fat)


@pytest.mark.parametrize("container", ["xarray", "irregular"])
def test_ragged_curves_are_fitted_and_predicted(regressor, container):
    from skfda.representation import FDataIrregular

    generator = np.random.default_rng(0)
    scores, sizes = generator.normal(size=(120, 3)), generator.integers(25, 40, 120)
    t = np.full((120, 40), np.nan)
    for row, size in enumerate(sizes):
        t[row, :size] = np.sort(generator.uniform(0, 10, size))
    X = np.einsum("nk,knp->np", scores, np.cos(np.pi * np.multiply.outer([0, 1, 2], t) / 10))
    y = scores @ [1.0, -1.0, 0.5]
    curves = xr.DataArray(X, {"t": (("sample", "point"), t)}, ("sample", "point"))
    if container == "irregular":
        curves = FDataIrregular(np.cumsum([0, *sizes[:-1]]), t[t == t], X[t == t])
    assert regressor().fit(curves[:90], y[:90]).score(curves[90:], y[90:]) > 0.995


def test_a_date_axis_gives_a_slope_per_day_that_takes_dates(simulated):
    X, y, _ = simulated
    days = pd.date_range("2024-02-15", periods=31)
    slope = fk.PenalizedRegressor().fit(xr.DataArray(X, {"day": days}, ("sample", "day")), y).slope_
    numbered = fk.PenalizedRegressor(grid=np.arange(31)).fit(X, y).slope_
    assert slope("2024-03-01") == pytest.approx(numbered(15))
    assert slope(pd.Timestamp("2024-03-01 12:00")) == pytest.approx(numbered(15.5))
    assert (slope.to_xarray().day == days).all()
    assert slope.units == "1/day"
    assert slope.plot().get_xlabel() == "day"


@pytest.fixture
def two_curves():
    """A smooth slope on one curve, a sharp one on another in other units, and two covariates."""
    generator, s, t = np.random.default_rng(0), np.linspace(0, 1, 30), np.linspace(10, 20, 41)
    smooth, sharp = generator.normal(size=(300, 30)), 1e4 * generator.normal(size=(300, 41))
    age, site = generator.normal(50, 10, 300), generator.choice(["a", "b", "c"], 300)
    signal = np.trapezoid(smooth * (1 + 2 * s), s) + 1e-4 * sharp[:, 20] + 0.1 * age - 2 * (site == "c")
    variables = {"smooth": (("sample", "s"), smooth), "sharp": (("sample", "t"), sharp)}
    data = xr.Dataset(variables | {"age": ("sample", age), "site": ("sample", site)}, {"s": s, "t": t})
    return data, signal + generator.normal(0, 0.2, 300)


def test_each_curve_has_its_own_smoothing_and_covariates_are_reported_by_name(two_curves, regressor):
    data, y = two_curves
    model = regressor().fit(data, y)
    smooth, sharp = model.slopes_.values()
    assert rmse(smooth.values, 1 + 2 * data.s) < 0.15
    assert sharp(15) == pytest.approx(4e-4, rel=0.05)
    assert model.coef_.to_dict() == pytest.approx({"age": 0.1, "site[b]": 0, "site[c]": -2}, abs=0.07)
    by_hand = np.trapezoid(data.smooth * smooth.values, data.s) + np.trapezoid(
        data.sharp * sharp.values, data.t
    )
    by_hand += np.column_stack([data.age, data.site == "b", data.site == "c"]) @ model.coef_.values
    np.testing.assert_allclose(model.predict(data), model.intercept_ + by_hand)
    summary = model.summary()
    assert max(summary.p_values.values()) < 0.001
    assert summary.coefficients.loc["site[c]", "2.5%"] < -2 < summary.coefficients.loc["site[c]", "97.5%"]
    with pytest.raises(AttributeError, match=r"slopes_\[name\]"):
        _ = model.slope_


def test_fixed_kernels_get_a_scale_for_each_curve(two_curves):
    data, y = two_curves
    model = fk.PenalizedRegressor({"smooth": fk.Sobolev(1), "sharp": fk.Sobolev(0)}).fit(data, y)
    assert rmse(model.slopes_["smooth"].values, 1 + 2 * data.s) < 0.2
    assert model.slopes_["sharp"](15) == pytest.approx(4e-4, rel=0.05)


def test_mistakes_with_covariates_are_named(two_curves):
    data, y = two_curves
    model = fk.PenalizedRegressor(fk.Sobolev(1)).fit(data, y)
    with pytest.raises(ValueError, match=r"site is 'z' for sample 0 but must be one of a, b, c"):
        model.predict(data.assign(site=("sample", ["z"] * 300)))
    with pytest.raises(ValueError, match="X lacks age"):
        model.predict(data.drop_vars("age"))
    with pytest.raises(ValueError, match="age and months are collinear"):
        model.fit(data.assign(months=12 * data.age), y)
    with pytest.raises(ValueError, match="age is 'nan'"):
        model.fit(data.assign(age=data.age.where(data.age > 40)), y)


def test_two_tracts_with_gaps_and_sex_fit_in_one_call(regressor):
    scans = fk.load_dataset("dti").dropna("sample", subset=["pasat"])
    with pytest.warns(fk.GapWarning):
        model = regressor().fit(scans[["cca", "rcst", "sex"]], scans.pasat, groups=scans.subject)
    summary = model.summary()
    assert list(model.slopes_) == ["cca", "rcst"]
    assert list(summary.coefficients.index) == ["intercept", "sex[male]"]
    assert summary.group_deviation > summary.noise
    assert summary.p_values["cca"] < 0.05


def test_several_responses_equal_separate_fits_each_with_its_own_penalty(meat, regressor):
    names = ["fat", "water", "protein"]
    model = regressor(fk.Sobolev(1)).fit(meat.absorbance, meat[names])
    assert len(set(model.penalty_)) == 3
    assert model.predict_interval(meat.absorbance).shape == (215, 3, 2)
    assert model.slope_.to_xarray().dims == ("response", "wavelength")
    assert model.slope_.to_fdatagrid().n_samples == len(model.slope_.plot().get_legend().texts) == 3
    for name in names:
        alone = regressor(fk.Sobolev(1)).fit(meat.absorbance, meat[name])
        assert rmse(model.predict(meat.absorbance).sel(response=name), alone.predict(meat.absorbance)) < 0.02
        assert model.summary(name).noise == pytest.approx(alone.summary().noise)


@pytest.mark.parametrize("kernel", [None, fk.Sobolev(2)])
def test_the_slope_of_an_image_is_an_image(regressor, kernel):
    design = fk.theory.square(points=20, sigma=0.2)
    X, y = design.sample(400)
    model = regressor(kernel).fit(X, y)
    assert model.slope_.values.shape == (20, 20)
    assert design.excess_risk(model.slope_) < 0.01 * y.var()
    assert model.slope_(0.3, 0.6) > 8 > -8 > model.slope_(0.7, 0.25)
    assert len(model.slope_.plot().figure.axes) == 2
    X[0, 3, 4] = np.nan
    with pytest.warns(fk.GapWarning):
        assert model.predict(X[:1]) == pytest.approx(y[0], abs=1)


def test_whole_weights_equal_repeated_rows(simulated, regressor):
    X, y, _ = simulated
    weights = np.random.default_rng(0).integers(0, 4, 60)
    repeated = regressor().fit(np.repeat(X, weights, axis=0), np.repeat(y, weights))
    np.testing.assert_allclose(
        regressor().fit(X, y, weights).predict_interval(X), repeated.predict_interval(X)
    )


def test_a_rank_one_fit_predicts_one_curve(regressor):
    sizes, shape = np.arange(8.0), np.linspace(1, 2, 10)
    model = regressor().fit(np.outer(sizes, shape), 3 * sizes + 1)
    assert model.predict([20 * shape]) == pytest.approx([61], rel=1e-4)


def test_a_grid_past_the_limit_is_refused_at_once():
    with pytest.raises(ValueError, match="over the limit of 2,000,000 points"):
        fk.PenalizedRegressor().fit(np.broadcast_to(0.0, (3, 2_000_001)), [1, 2, 3])
    with pytest.raises(ValueError, match="over the limit of 400,000,000"):
        fk.PenalizedRegressor().fit(np.broadcast_to(0.0, (500, 1_000_000)), np.arange(500))
