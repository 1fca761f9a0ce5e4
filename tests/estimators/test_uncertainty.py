"""Coverage and size, on few enough fits to be quick. ``benchmarks.coverage`` measures them closely."""

import json

import numpy as np
import pytest

import fdakacz as fk

DESIGN = fk.theory.hall_horowitz(points=41)


def test_intervals_and_bands_cover(regressor):
    new, observed = DESIGN.sample(500, 999)
    covered, pointwise, whole = [], [], []
    for seed in range(20):
        model = regressor().fit(*DESIGN.sample(80, seed))
        lower, upper = model.predict_interval(new, 0.9).T
        covered.append(np.mean((lower < observed) & (observed < upper)))
        for simultaneous, results in {False: pointwise, True: whole}.items():
            lower, upper = model.slope_.band(0.95, simultaneous=simultaneous)
            results.append((lower.values < DESIGN.slope) & (DESIGN.slope < upper.values))
    assert 0.87 < np.mean(covered) < 0.93
    assert np.mean(pointwise) > 0.9
    assert np.all(whole, axis=1).mean() >= 0.85


@pytest.mark.parametrize("visits", [1, 4])
def test_p_values_are_uniform_when_the_slope_is_zero(visits):
    generator, groups, p_values = np.random.default_rng(0), np.arange(48) // visits, []
    for seed in range(40):
        X = DESIGN.sample(48, seed)[0][groups] + 0.3 * DESIGN.sample(48, 100 + seed)[0]
        y = generator.normal(size=48)[groups] + 0.3 * generator.normal(size=48)
        model = fk.PenalizedRegressor().fit(X, y, groups=groups if visits > 1 else None)
        p_values.append(model.summary().p_values["X"])
    assert np.mean(np.array(p_values) < 0.05) <= 0.125
    assert 0.35 < np.mean(p_values) < 0.65


def test_the_test_finds_a_signal_in_a_weak_direction():
    X = DESIGN.sample(100)[0]
    y = X @ np.cos(8 * np.pi * DESIGN.grid)
    y += np.random.default_rng(1).normal(0, y.std(), 100)
    assert fk.PenalizedRegressor().fit(X, y).summary().p_values["X"] < 0.001


def test_unusual_curves_are_flagged_and_usual_ones_are_not(meat, gasoline, regressor):
    for X, y in (
        (meat.absorbance.values, meat.fat.values),
        (gasoline.absorbance.values, gasoline.octane.values),
    ):
        model, new = regressor().fit(X[::2], y[::2]), X[1::2]
        assert np.mean(model.novelty(new) > 1) < 0.04
        spike = 0.3 * (np.arange(X.shape[1]) == 50)
        for strange in (new + spike, 10 * new, new[:, ::-1]):
            assert (model.novelty(strange) > 1).all()


def test_a_small_spike_that_ruins_a_prediction_is_flagged(meat):
    X, y = meat.absorbance.values, meat.fat.values
    model = fk.PenalizedRegressor().fit(X[:172], y[:172])
    assert (model.novelty(X[172:] + 0.02 * (np.arange(100) == 40)) > 1).all()


def test_the_summary_prints_and_is_plain_data(meat, regressor):
    summary = regressor().fit(meat.absorbance, meat.fat).summary()
    for word in ("intercept", "degrees of freedom", "noise level", "kernel", "penalty", "stopped", "β = 0"):
        assert word in str(summary)
    assert json.loads(json.dumps(summary.to_dict()))["noise"] == summary.noise
