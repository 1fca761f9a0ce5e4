import array_api_strict
import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import fdakacz as fk
from fdakacz.curves.grid import trapezoid_weights

T = np.linspace(0, 1, 40)


def simulate(count, strength=2.0, seed=0):
    generator = np.random.default_rng(seed)
    curves = np.cumsum(generator.normal(size=(count, len(T))), axis=1)
    odds = expit(strength * (np.trapezoid(curves * np.sin(2 * np.pi * T), T) + 0.3))
    return curves, generator.random(count) < odds, odds


def test_it_passes_scikit_learns_checks():
    check_estimator(fk.FunctionalClassifier())


@pytest.mark.parametrize("solver", ["newton", "sdca", "sgd"])
@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("logistic", LogisticRegression(C=0.1, tol=1e-10)),
        ("hinge", SVC(C=0.1, kernel="linear", tol=1e-8)),
        ("squared_hinge", LinearSVC(C=0.05, intercept_scaling=1000, tol=1e-10)),
        ("squared", Ridge(10)),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_stated_kernel_and_penalty_give_scikit_learns_optimum(loss, peer, solver):
    (curves, y, _), kernel = simulate(200), fk.Matern(0.3)
    features = curves * trapezoid_weights(T) @ np.linalg.cholesky(kernel(T[:, None], T))
    peer.fit(features, 2.0 * y - 1)
    expected = features @ peer.coef_.ravel() + peer.intercept_
    model = fk.FunctionalClassifier(kernel, 0.05, loss=loss, solver=solver).fit(curves, y)
    np.testing.assert_allclose(
        model.decision_function(curves), expected, atol=0.25 if solver == "sgd" else 0.01
    )
    assert hasattr(model, "predict_proba") == (loss == "logistic")


def test_probabilities_are_near_the_true_ones_and_come_from_the_slope():
    (curves, y, _), (new, _, odds) = simulate(600), simulate(1000, seed=1)
    model = fk.FunctionalClassifier().fit(curves, y)
    found = model.predict_proba(new)[:, 1]
    assert np.abs(found - odds).mean() < 0.04
    np.testing.assert_allclose(found, expit(model.intercept_ + np.trapezoid(new * model.slope_(T), T)))


def test_separable_classes_keep_sensible_probabilities():
    (curves, y, _), (new, truth, _) = simulate(60, 1e9), simulate(2000, 1e9, seed=1)
    found = fk.FunctionalClassifier().fit(curves, y).predict_proba(new)
    assert log_loss(truth, found) < 0.15
    assert np.mean(found.max(axis=1) < 0.9) > 0.02


def test_without_signal_probabilities_stay_near_the_classes_shares():
    curves, y = simulate(300)[0], np.arange(300) % 10 == 0
    found = fk.FunctionalClassifier().fit(curves, y).predict_proba(curves)[:, 1]
    assert np.abs(found - 0.1).mean() < 0.03
    flat = fk.FunctionalClassifier().fit(np.ones((300, 5)), y).predict_proba(np.zeros((1, 5)))
    assert flat[0, 1] == pytest.approx(0.1, abs=1e-3)


def test_the_phonemes_are_told_apart():
    data, folds = fk.load_dataset("phonemes"), StratifiedKFold(5, shuffle=True, random_state=0)
    curves, y = data.log_periodogram.values, data.phoneme.values
    assert cross_val_score(fk.FunctionalClassifier(), curves, y, cv=folds).mean() > 0.81


def test_a_class_between_two_others_is_found_and_each_has_a_labelled_slope():
    meat = fk.load_dataset("tecator")
    grades = np.array(["lean", "medium", "fat"])[np.digitize(meat.fat, [10, 25])]
    model = fk.FunctionalClassifier().fit(meat.absorbance[::2], grades[::2])
    found = model.predict_proba(meat.absorbance[1::2])
    assert list(model.slope_) == list(found["class"].values) == ["fat", "lean", "medium"]
    assert log_loss(grades[1::2], found) < 0.25
    assert (model.predict(meat.absorbance[1::2]) == found.idxmax("class")).all()


def test_class_weights_are_sample_weights():
    curves, y, _ = simulate(150)
    factors = {False: 1 / np.sum(~y), True: 1 / np.sum(y)}
    expected = fk.FunctionalClassifier().fit(curves, y, np.where(y, factors[True], factors[False]))
    for class_weight in ("balanced", factors):
        model = fk.FunctionalClassifier(class_weight=class_weight).fit(curves, y)
        np.testing.assert_allclose(model.predict_proba(curves), expected.predict_proba(curves), atol=1e-6)


def test_replicate_scans_in_groups_are_no_more_evidence_than_one():
    (curves, y, _), new = simulate(50), simulate(200, seed=1)[0]
    groups = np.repeat(np.arange(50), 6)
    scans = curves[groups] + 1e-3 * np.random.default_rng(0).normal(size=(300, len(T)))
    once = fk.FunctionalClassifier().fit(curves, y).predict_proba(new)
    grouped = fk.FunctionalClassifier().fit(scans, y[groups], groups=groups).predict_proba(new)
    np.testing.assert_allclose(grouped, once, atol=0.01)


@pytest.mark.parametrize("kernel", [None, fk.Sobolev(1)])
def test_units_order_and_containers_do_not_matter(kernel):
    curves, y, _ = simulate(120)
    expected = fk.FunctionalClassifier(kernel).fit(curves, y).predict_proba(curves)
    moved = pd.DataFrame(1e-6 * curves[:, ::-1] + 1e-4, columns=900 + 50 * T[::-1])
    for X in (moved, dask.array.from_array(curves, 50), array_api_strict.asarray(curves)):
        model = fk.FunctionalClassifier(kernel).fit(X, pd.Series(np.where(y, "yes", "no"), dtype="category"))
        np.testing.assert_allclose(np.asarray(model.predict_proba(X)), expected, atol=1e-5)
        assert (model.predict(X) == np.where(expected[:, 1] > 0.5, "yes", "no")).all()


def test_many_curves_with_a_covariate_recover_its_effect():
    curves, _, odds = simulate(6000)
    generator = np.random.default_rng(1)
    dose = generator.normal(size=6000)
    y = generator.random(6000) < expit(np.log(odds / (1 - odds)) + 1.5 * dose)
    data = xr.Dataset({"curve": (("sample", "t"), curves), "dose": ("sample", dose)}).chunk(sample=2000)
    assert fk.FunctionalClassifier().fit(data, y).coef_["dose"] == pytest.approx(1.5, abs=0.15)


def test_a_solver_that_stops_short_says_so():
    meat = fk.load_dataset("tecator")
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        fk.FunctionalClassifier(solver="sgd").fit(meat.absorbance, meat.fat > 20)


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({}, ["a"] * 4, "only one class"),
        ({}, ["a", None, "b", "a"], "sample 1 is NaN, infinite or empty"),
        ({}, [0.1, 0.2, 0.3, 0.4], "continuous"),
        ({"penalty": "gcv"}, [0, 1, 0, 1], "positive number or 'auto'"),
        ({"loss": "huber"}, [0, 1, 0, 1], "loss is 'huber'"),
        ({"class_weight": {"0": 2}}, [0, 1, 0, 1], "class_weight"),
        ({"reduction": 2, "solver": "sgd"}, [0, 1, 0, 1], "its own solver"),
    ],
)
def test_a_refused_fit_says_why_and_leaves_no_trace(settings, labels, message):
    model = fk.FunctionalClassifier(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(simulate(4)[0], labels)
    assert vars(model) == model.get_params()


def test_a_saved_model_gives_the_same_probabilities(tmp_path):
    curves, y, _ = simulate(60)
    model = fk.FunctionalClassifier(class_weight={True: 2}, reduction=fk.Reduction(10)).fit(curves, y)
    fk.save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(
        fk.load(tmp_path / "model.npz").predict_proba(curves), model.predict_proba(curves)
    )
