"""Data that is easy to get wrong, fitted with the defaults."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

import fdakacz as fk


def error(make, X, y, spoil=lambda X, y: (X, y), new=lambda X: X):
    """The RMSE over three folds, with each training set changed by ``spoil``."""
    folds, squares = np.arange(len(y)) % 3, 0
    for fold in range(3):
        model = make().fit(*spoil(X[folds != fold], y[folds != fold]))
        squares += np.sum((model.predict(new(X[folds == fold])) - y[folds == fold]) ** 2)
    return np.sqrt(squares / len(y))


def ridge():
    return RidgeCV(np.logspace(-10, 4, 60))


@pytest.fixture
def spectra(gasoline):
    return gasoline.absorbance.values, gasoline.octane.values


def test_duplicated_rows_do_not_make_the_fit_interpolate(spectra, regressor):
    def duplicate(X, y):
        return np.vstack([X, X[:8]]), np.r_[y, y[:8]]

    assert error(regressor, *spectra, duplicate) < 1.1 * error(regressor, *spectra)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("scatter", [0, 0.02])
def test_replicate_scans_are_as_good_as_their_means(spectra, regressor, named, scatter):
    def scan(X, y):
        generator, rows = np.random.default_rng(0), np.repeat(X, 3, axis=0)
        rows = rows + generator.normal(0, 2e-4, rows.shape) + generator.normal(0, scatter, (len(rows), 1))
        return rows, np.repeat(y, 3), None, np.arange(len(rows)) // 3 if named else None

    def means(X, y):
        return scan(X, y)[0].reshape(len(X), 3, -1).mean(axis=1), y

    assert error(regressor, *spectra, scan) < 1.1 * error(regressor, *spectra, means)


def test_tied_responses_of_distinct_samples_are_not_taken_for_replicates(meat):
    for y in (meat.fat.round(), (meat.fat / 5).round(), meat.protein.round(), meat.fat > 20):
        assert fk.PenalizedRegressor().fit(meat.absorbance, y).summary().samples == 193


@pytest.mark.parametrize("levels", [3, 5, 12])
def test_a_calibration_at_a_few_concentrations_keeps_its_samples(levels):
    generator, t = np.random.default_rng(0), np.linspace(0, 1, 80)
    peaks = np.exp(-(((t - np.linspace(0.3, 0.7, 14)[:, None]) / 0.06) ** 2))
    y = np.tile(np.arange(float(levels)), 12)
    X = np.outer(y, peaks[7]) + generator.normal(0, 0.05, (len(y), 14)) @ peaks
    assert fk.PenalizedRegressor().fit(X, y).summary().samples == len(y)


@pytest.mark.parametrize("scans", [3, 80])
def test_replicates_are_merged_however_many_rows_they_make(meat, scans):
    X = np.repeat(meat.absorbance.values[:120:2], scans, axis=0)
    X += np.random.default_rng(0).normal(0, 1e-6, X.shape)
    assert fk.PenalizedRegressor().fit(X, np.repeat(meat.fat.values[:120:2], scans)).summary().samples <= 60


@pytest.mark.parametrize("jitter", [0.01, 0.3])
def test_scans_whose_responses_differ_a_little_still_find_the_slope(meat, jitter):
    def scan(X, y, jitter=jitter):
        generator, rows = np.random.default_rng(0), 3 * len(y)
        scans = np.repeat(X, 3, axis=0) * generator.normal(1, 0.01, (rows, 1))
        return scans, np.repeat(y, 3) + generator.normal(0, jitter, rows), None, np.arange(rows) // 3

    X, y = meat.absorbance.values[::2], meat.fat.values[::2]
    assert error(fk.PenalizedRegressor, X, y, scan) < 1.3 * error(
        fk.PenalizedRegressor, X, y, lambda X, y: scan(X, y, 0)
    )


def test_a_negligible_weight_is_nearly_no_weight(regressor):
    design = fk.theory.hall_horowitz(curve_noise=0.1)
    X, y = design.sample(200)
    none, tiny = (regressor().fit(X, y, np.where(np.arange(200) < 66, 1, weight)) for weight in (0, 1e-8))
    assert design.excess_risk(tiny.slope_) < 1.3 * design.excess_risk(none.slope_)
    assert tiny.summary().noise == pytest.approx(none.summary().noise, rel=0.15)


@pytest.mark.parametrize("kernel", [None, fk.Sobolev(1), fk.Sobolev(2)])
def test_curves_of_equal_area_survive_rounding(meat, regressor, kernel):
    X, y = meat.absorbance.values, meat.fat.values
    X = (X / np.trapezoid(X, dx=1 / 99)[:, None]).round(9)
    assert error(lambda: regressor(kernel), X, y, new=lambda X: X.round(6)) < 1.05 * error(
        lambda: regressor(kernel), X, y
    )


def test_padding_with_zeros_costs_little(spectra, regressor):
    X, y = spectra
    assert error(regressor, np.pad(X, [(0, 0), (0, 300)]), y) < 1.15 * error(regressor, X, y)


def test_tiny_units_change_nothing(spectra, regressor):
    X, y = spectra
    assert error(regressor, 1e-12 * X, y) == pytest.approx(error(regressor, X, y), rel=1e-4)


def test_a_logarithmic_axis_costs_little(spectra, regressor):
    assert error(lambda: regressor(grid=np.geomspace(1, 1000, 401)), *spectra) < 1.1 * error(
        regressor, *spectra
    )


def test_a_rough_slope_on_rough_curves_is_fitted_as_well_as_by_ridge(regressor):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(150, 60))
    y = X @ generator.normal(size=60) + generator.normal(size=150)
    assert error(regressor, X, y) < 1.05 * error(ridge, X, y)


@pytest.mark.parametrize("count", [8, 15])
def test_a_handful_of_curves_give_a_sensible_fit(spectra, regressor, count):
    X, y = spectra
    draws = [np.random.default_rng(seed).permutation(60) for seed in range(8)]

    def total(make):
        return sum(
            np.mean((make().fit(X[d[:count]], y[d[:count]]).predict(X[d[count:]]) - y[d[count:]]) ** 2)
            for d in draws
        )

    assert total(regressor) < 1.2 * total(ridge)
    assert regressor().fit(X[:count], y[:count]).summary().edf < count - 0.99


def test_one_wild_response_is_listed_and_does_no_harm(gasoline, spectra, regressor):
    def mistype(X, y):
        return X, y + 10 * y.std() * (np.arange(len(y)) == 4)

    assert error(regressor, *spectra, mistype) < 1.1 * error(regressor, *spectra)
    assert error(lambda: regressor(loss="squared"), *spectra, mistype) > 2 * error(regressor, *spectra)
    summary = regressor().fit(gasoline.absorbance, mistype(*spectra)[1]).summary()
    assert (summary.outliers[0], summary.downweighted) == ("5", 1)


def test_an_outlier_that_the_learnt_kernel_could_absorb_is_found(spectra, regressor):
    X, y = spectra
    table = regressor().fit(X, y + 3 * (np.arange(60) == 3)).diagnostics()
    assert table.trust[3] < 0.1
    assert table.fitted[3] == pytest.approx(y[3], abs=0.7)


def test_the_robust_loss_resists_many_outliers(regressor):
    design = fk.theory.hall_horowitz()
    X, y = design.sample(200)
    spoilt = y + 15 * (np.arange(200) % 7 == 0)
    clean = design.excess_risk(regressor().fit(X, y).slope_)
    assert design.excess_risk(regressor(loss="robust").fit(X, spoilt).slope_) < 2 * clean


def test_skewed_noise_still_gives_the_mean():
    X, y = fk.theory.hall_horowitz(sigma=0, points=21).sample(3000)
    y += np.random.default_rng(1).lognormal(size=3000)
    assert fk.PenalizedRegressor().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), abs=0.03)


def test_without_noise_the_fit_is_exact(meat, regressor):
    X = meat.absorbance.values
    y = X @ np.sin(np.linspace(0, 20, 100))
    assert error(regressor, X, y) < 1e-5 * y.std()


def test_without_noise_kaczmarz_is_as_exact_as_the_direct_solve(meat):
    X = meat.absorbance.values
    y = np.trapezoid(X * np.sin(np.linspace(0, 9, 100)))
    assert error(fk.KaczmarzRegressor, X, y) < 2 * error(fk.PenalizedRegressor, X, y)


def test_twenty_curves_of_3000_points_fit(regressor):
    design = fk.theory.hall_horowitz(points=3000)
    X, y = design.sample(20)
    assert design.excess_risk(regressor().fit(X, y).slope_) < 0.02 * y.var()


def test_a_rough_slope_is_found_where_trying_for_one_is_costly():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(900, 450))
    signal = X.mean(axis=1) * 30 + X[:, 100] - X[:, 101]
    assert (
        np.std(fk.PenalizedRegressor().fit(X, signal + generator.normal(0, 0.1, 900)).predict(X) - signal)
        < 0.1
    )


@pytest.mark.parametrize("blanks", [300, 20_000])
def test_many_blank_curves_do_not_hide_the_others(simulated, regressor, blanks):
    X, y = simulated[0] - 3, simulated[1] - 3 * 0.413
    model = regressor().fit(np.pad(X, [(0, blanks), (0, 0)]), np.pad(y, (0, blanks)))
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("kernel", [None, fk.Sobolev(2)])
def test_rounding_errors_make_neither_outliers_nor_novel_curves(kernel):
    generator, t = np.random.default_rng(1), np.linspace(0, 1, 150)
    X = np.exp(-((t - generator.random((900, 1))) ** 2) / 0.02) * generator.random((900, 1))
    model = fk.PenalizedRegressor(kernel).fit(X[:400], X[:400] @ np.sin(5 * t))
    assert model.summary().outliers == []
    assert model.diagnostics().leverage.sum() == pytest.approx(model.summary().edf, rel=0.05)
    assert np.mean(model.novelty(X[400:]) > 1) < 0.01
