import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline

import fdakacz as fk

QUICK = {"smooth": fk.PenalizedRegressor(fk.Sobolev(2)), "ridge": Ridge(1e-3), "mean": DummyRegressor()}


def test_the_table_follows_from_scikit_learns_held_out_predictions(simulated):
    X, y, _ = simulated
    result = fk.compare(X, y, QUICK, cv=KFold(4))
    for name, estimator in QUICK.items():
        predicted, row = cross_val_predict(estimator, X, y, cv=KFold(4)), result.table.loc[name]
        squares = (predicted - y) ** 2
        rmse = np.sqrt(squares.mean())
        np.testing.assert_allclose(result.predictions[name], predicted)
        expected = {
            "RMSE": rmse,
            "s.e.": squares.std(ddof=1) / np.sqrt(60) / (2 * rmse),
            "bias": np.mean(predicted - y),
        }
        expected |= {"R²": 1 - rmse**2 / y.var(), "RPD": y.std(ddof=1) / rmse}
        assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert result.table.index[-1] == "mean"
    assert result.to_xarray().prediction.shape == (3, 60)


def test_the_paired_error_matches_a_bootstrap(simulated):
    X, y, _ = simulated
    result = fk.compare(X, y, {"a": Ridge(1e-3), "b": Ridge(1.0)})
    squares = result.predictions[list(result.table.index)].sub(y, axis=0).to_numpy() ** 2
    resampled = np.sqrt(squares[np.random.default_rng(0).integers(60, size=(2000, 60))].mean(axis=1))
    assert result.table["paired s.e."].iloc[1] == pytest.approx(np.diff(resampled).std(), rel=0.1)


@pytest.mark.parametrize("named", [True, False])
def test_replicate_scans_stay_in_one_fold(simulated, named):
    X, y, _ = simulated
    scans, groups = (
        np.repeat(X, 3, axis=0) + np.random.default_rng(0).normal(0, 0.01, (180, 31)),
        np.arange(180) // 3,
    )
    result = fk.compare(scans, np.repeat(y, 3), QUICK, groups=groups if named else None)
    assert result.predictions.fold.groupby(groups).nunique().max() == 1
    assert result.models["smooth"].summary().samples == (60 if named else 180)


def test_a_splitter_gets_the_groups_and_a_pipeline_its_grid(simulated):
    X, y, t = simulated
    pipeline = make_pipeline(fk.Crop(3, 7), fk.PenalizedRegressor(fk.Sobolev(1)))
    result = fk.compare(X, y, [pipeline], cv=LeaveOneGroupOut(), groups=np.arange(60) % 3, grid=t)
    assert result.predictions.fold.tolist() == [0, 1, 2] * 20
    assert next(iter(result.models.values()))[-1].slope_.points[-1] == 7


def test_the_defaults_print_and_plot_with_a_rare_category():
    weather = fk.load_dataset("weather").isel(day=slice(None, None, 7))
    weather["region"] = weather.region.where(weather.latitude < 74, "Polar")
    result = fk.compare(weather[["temperature", "region"]], weather.log_precipitation, cv=3)
    assert {"Kaczmarz", "textbook Kaczmarz", "Yuan–Cai", "principal components", "PLS"} < set(
        result.table.index
    )
    assert result.models["PLS"].predict(weather).shape == (35,)
    assert "fit time" in str(result)
    assert len(result.plot().figure.axes) == 7


def test_labels_are_compared_by_error_rate(meat):
    result = fk.compare(meat.absorbance, meat.fat > 20, cv=3)
    best = result.table.index[0]
    assert (
        result.table["error rate"][best]
        == np.mean(result.predictions[best] != result.predictions.observed)
        < 0.1
    )


def test_classes_and_rounded_responses_are_not_taken_for_specimens(meat):
    levels = (meat.fat // 5).clip(0, 8)
    for y, estimator in ((levels.astype(str), fk.FunctionalClassifier(fk.Sobolev(1))), (levels, Ridge())):
        assert "193 specimens" in fk.compare(meat.absorbance, y, estimator, cv=2).description


def test_searches_and_scikit_fdas_estimators_get_curves(meat):
    from skfda.ml.regression import FPCARegression

    search = GridSearchCV(fk.PenalizedRegressor(), {"penalty": [1e-9, 1e-12]}, cv=2)
    result = fk.compare(meat[["absorbance"]], meat.fat, {"search": search, "FPCA": FPCARegression(8)}, cv=2)
    assert result.models["search"].best_estimator_.slope_.points[0] == 850
    assert result.table["R²"].min() > 0.9
