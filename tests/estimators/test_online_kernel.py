import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from fdakacz import OnlineKernelRegressor, load_dataset
from fdakacz.curves.predictors import Predictors
from fdakacz.fitting.distances import Distance
from fdakacz.io.models import load, save
from fdakacz.solvers import Decaying, FiniteHorizon

GENERATOR = np.random.default_rng(0)
X = GENERATOR.uniform(-1, 1, (3000, 3))
TRUTH = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2]
Y = TRUTH + GENERATOR.normal(0, 0.1, len(X))


@parametrize_with_checks([OnlineKernelRegressor(distance="L2", passes=100)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("penalty", [0, 0.05])
def test_a_stream_is_the_recursion(penalty, normalize):
    gram, c, largest = polynomial_kernel(X[:600]), np.zeros(600), 0
    if normalize:
        gram /= np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    for k in range(600):
        largest = max(largest, gram[k, k])
        step, residual = (k + 1) ** -0.3 / (largest + penalty), Y[k] - Y[:256].mean() - gram[k] @ c
        c *= 1 - step * penalty
        c[k] = step * residual
    model = OnlineKernelRegressor(polynomial_kernel, "euclidean", penalty=penalty, normalize=normalize)
    model.set_params(step=Decaying(1, 0.3), average=False, landmarks=None).partial_fit(X[:600], Y[:600])
    np.testing.assert_allclose(model.predict(X[:600]), Y[:256].mean() + gram @ c, atol=1e-10)


def test_many_passes_with_a_penalty_reach_kernel_ridge_regression():
    model = OnlineKernelRegressor(distance="euclidean", length=0.7, penalty=1e-3, passes=3000)
    peer = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5 / 0.7**2).fit(X[:100], Y[:100] - Y[:100].mean())
    np.testing.assert_allclose(
        model.fit(X[:100], Y[:100]).predict(X), peer.predict(X) + Y[:100].mean(), atol=0.01
    )


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_landmarks_that_span_the_kernel_lose_nothing(method):
    # A cubic kernel on three numbers has rank 20.
    exact, bounded = (
        getattr(OnlineKernelRegressor(polynomial_kernel, "euclidean", landmarks=most), method)(
            X[:400], Y[:400]
        )
        for most in (None, 30)
    )
    assert len(bounded.function_.landmarks) <= 30
    np.testing.assert_allclose(bounded.predict(X), exact.predict(X), atol=1e-6 if method != "fit" else 0.03)


@pytest.mark.parametrize(("method", "error"), [("fit", 0.04), ("partial_fit", 0.1)])
def test_the_defaults_learn_a_nonlinear_function_in_bounded_memory(method, error):
    model = getattr(OnlineKernelRegressor(landmarks=150), method)(X[:2500], Y[:2500])
    assert rmse(model.predict(X[2500:]), TRUTH[2500:]) < error


@settings(max_examples=5)
@given(st.lists(st.integers(1, 399), max_size=8, unique=True))
def test_chunks_do_not_change_the_model(cuts):
    model = OnlineKernelRegressor(distance="L2", landmarks=40)
    for rows in np.split(np.arange(400), sorted(cuts)):
        model.partial_fit(X[rows], Y[rows])
    whole = OnlineKernelRegressor(distance="L2", landmarks=40).partial_fit(X[:400], Y[:400])
    np.testing.assert_allclose(model.predict(X), whole.predict(X), atol=1e-8)


def test_a_saved_stream_resumes_once_it_has_its_kernel_again(tmp_path):
    model = OnlineKernelRegressor(rbf_kernel, "euclidean", landmarks=30).partial_fit(X[:100], Y[:100])
    save(model, tmp_path / "stream.npz")
    resumed = load(tmp_path / "stream.npz").set_params(kernel=rbf_kernel)
    predictions = (each.partial_fit(X[100:500], Y[100:500]).predict(X) for each in (model, resumed))
    np.testing.assert_allclose(*predictions, atol=1e-8)


def test_partial_fit_continues_a_fit():
    model = OnlineKernelRegressor(distance="L2").fit(X[:200], Y[:200])
    before = rmse(model.predict(X), TRUTH)
    assert rmse(model.partial_fit(X[200:203], Y[200:203]).predict(X), TRUTH) < 1.05 * before
    assert rmse(model.partial_fit(X[203:], Y[203:]).predict(X), TRUTH) < before


@pytest.mark.parametrize(("name", "order"), [("L2", 0), ("first derivative", 1), ("second derivative", 2)])
def test_distances_are_integrals_on_an_uneven_grid(name, order):
    t = np.linspace(0, 1, 800) ** 1.2
    curve = np.sin(2 * np.pi * t)[None]
    point = Distance(name, 0.0, (1.0,)).points(curve, Predictors.for_fit(curve, 850 + 200 * t).layout)
    assert np.sum(point**2) == pytest.approx((2 * np.pi) ** (2 * order) / 2, rel=0.01)


def test_it_matches_tuned_kernel_ridge_on_tecator_and_finds_the_second_derivative():
    meat = load_dataset("tecator")
    model, fat = OnlineKernelRegressor().fit(meat.absorbance[:172], meat.fat[:172]), meat.fat.values
    rows, level = savgol_filter(meat.absorbance, 11, 3, deriv=2), fat[:172].mean()
    grid = {"gamma": 2.0 ** np.arange(-5, -1) / rows.var(axis=0).sum(), "alpha": [1e-5, 1e-4, 1e-3]}
    peer = GridSearchCV(KernelRidge(kernel="rbf"), grid).fit(rows[:172], fat[:172] - level)
    assert model.distance_.name == "second derivative"
    ours = rmse(model.predict(meat.absorbance[172:]), fat[172:])
    assert ours < 1.2 * rmse(peer.predict(rows[172:]) + level, fat[172:])


def test_the_units_of_covariates_and_images_do_not_matter():
    images = np.einsum("n,s,t->nst", X[:150, 0], np.arange(4.0), np.ones(5))
    predictions = []
    for factor in (1, 1e4):
        data = xr.Dataset({"image": (("sample", "s", "t"), images), "dose": ("sample", factor * X[:150, 1])})
        predictions.append(OnlineKernelRegressor(passes=200).fit(data, X[:150, 0] * X[:150, 1]).predict(data))
    np.testing.assert_allclose(*predictions, atol=1e-7)
    assert rmse(predictions[0], X[:150, 0] * X[:150, 1]) < 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"distance": "cosine"}, "distance is 'cosine'"),
        ({"distance": "second derivative"}, "needs curves of more points"),
        ({"kernel": "rbf"}, "must be a function"),
        ({"kernel": lambda u, v: u}, "must return finite values of shape"),
        ({"kernel": lambda u, v: -u @ v.T}, "pass a covariance"),
        ({"length": 0}, "length is 0"),
        ({"penalty": -1}, "penalty is -1"),
        ({"step": 2}, r"steps in \(0, 2\)"),
        ({"step": FiniteHorizon(0.5, 0.5)}, "needs the number of rows"),
        ({"landmarks": 0}, "landmarks is 0"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        OnlineKernelRegressor(**settings).partial_fit(X[:20], Y[:20])
