import numpy as np
import pytest

import fdakacz as fk
from fdakacz.curves.grid import trapezoid_weights
from fdakacz.solvers import Block, Decaying, FiniteHorizon, MiniBatch, Row


def test_without_preconditioning_it_is_the_textbook_iteration_on_functions(simulated):
    X, y, t = simulated
    unit = (t - 2) / 5
    weights, K, centred = trapezoid_weights(unit), fk.Matern(0.3)(unit[:, None], unit), X - X.mean(axis=0)
    slope = np.zeros(31)
    for curve, response in [*zip(centred, y - y.mean(), strict=True)] * 2:
        a = K @ (weights * curve)
        slope += 0.7 * (response - weights @ (curve * slope)) * a / (weights @ (curve * a))
    settings = {"order": "cyclic", "step": 0.7, "average": "none", "passes": 2}
    model = fk.KaczmarzRegressor(fk.Matern(0.3), precondition=False, grid=t, **settings).fit(X, y)
    np.testing.assert_allclose(5 * model.slope_(t), slope, atol=1e-9)
    assert model.solution_.steps == 120


def test_the_default_slope_is_an_iterate_that_starts_at_zero_and_ends_near_the_pilot(simulated):
    X, y, _ = simulated
    assert not fk.KaczmarzRegressor(passes=0).fit(X, y).slope_.values.any()
    pilot = fk.PenalizedRegressor().fit(X, y).predict(X)
    short, full = (fk.KaczmarzRegressor(passes=passes).fit(X, y).predict(X) for passes in (1, None))
    assert 0 < np.std(full - pilot) < 0.001 < np.std(short - pilot)


def test_an_unfinished_iterate_has_wider_bands(simulated):
    X, y, _ = simulated
    slopes = [fk.KaczmarzRegressor(passes=passes).fit(X, y).slope_ for passes in (None, 0.05)]
    finished, early = (np.mean(slope.band().upper.values - slope.values) for slope in slopes)
    assert early > 1.5 * finished


@pytest.mark.parametrize("precondition", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        *({"order": order} for order in ("cyclic", "uniform", "norm")),
        *({"average": average} for average in ("uniform", "polynomial")),
        {"average": "none", "step": 0.05},
        *({"step": step} for step in (0.05, Decaying(1, 0.5), FiniteHorizon(0.5, 0.5))),
        *({"update": update} for update in (Row(1.0), Block(4, 1.0), MiniBatch(8))),
    ],
    ids=str,
)
def test_every_order_step_average_and_update_fits(simulated, settings, precondition):
    X, y, _ = simulated
    model = fk.KaczmarzRegressor(precondition=precondition, **settings).fit(X[:45], y[:45])
    assert model.score(X[45:], y[45:]) > 0.8


def test_sparse_kaczmarz_finds_a_slope_that_vanishes_on_most_of_the_domain():
    X = np.random.default_rng(0).normal(size=(60, 100))
    settings = {"precondition": False, "sparsity": 100.0, "average": "none", "passes": 2000}
    slope = fk.KaczmarzRegressor(**settings).fit(X, X[:, 20] - X[:, 70]).slope_
    assert np.flatnonzero(np.abs(slope.values) > 1e-6).tolist() == [20, 70]
    with pytest.raises(ValueError, match="precondition=False"):
        fk.KaczmarzRegressor(sparsity=1.0).fit(X, X[:, 0])


def test_on_noisy_data_it_stops_by_itself_and_says_why(simulated):
    assert "planned steps" in fk.KaczmarzRegressor().fit(*simulated[:2]).summary().stopped


def test_rows_sorted_by_response_give_the_same_fit(meat):
    order = np.argsort(meat.fat.values)
    fits = [
        fk.KaczmarzRegressor().fit(meat.absorbance[rows], meat.fat[rows]) for rows in (order, slice(None))
    ]
    np.testing.assert_allclose(fits[0].predict(meat.absorbance), fits[1].predict(meat.absorbance), atol=1e-6)


def test_weights_act_on_the_textbook_iteration(simulated):
    X, y, _ = simulated
    spoilt, weights = np.r_[y[:40], y[40:] + 5], np.r_[np.ones(40), np.full(20, 1e-6)]
    assert fk.KaczmarzRegressor(precondition=False).fit(X, spoilt, weights).score(X, y) > 0.9
