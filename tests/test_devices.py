"""Arrays of other libraries, on a GPU where there is one, against the same numbers in NumPy."""

import dask.array
import numpy as np
import pytest
import xarray as xr
from array_api_compat import array_namespace, device, is_array_api_strict_namespace, is_torch_array
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fdakacz as fk
from fdakacz.arrays.namespace import to_host
from fdakacz.sketching import randomized_svd
from fdakacz.solvers import Block, Decaying, MiniBatch, kaczmarz
from fdakacz.solvers.orders import Visits

DESIGN = fk.theory.hall_horowitz(points=300, curve_noise=0.05)


pytestmark = pytest.mark.usefixtures("small_is_large")


@pytest.fixture(scope="module")
def many():
    return DESIGN.sample(12_000)


def beside(result, X):
    """Return a result on the host, after checking that it lay where X does."""
    assert array_namespace(result) is array_namespace(X)
    assert device(result) == device(X)
    return to_host(result)


def assert_same_fit(model, expected, X, within=0.2):
    """The two differ by less than this share of the fit's own sampling error."""
    posterior = expected.fits_[0].posterior
    squares = np.sum((np.asarray(model.predict(X)) - np.asarray(expected.predict(X))) ** 2, axis=0)
    assert np.max(squares) < within * posterior.edf * posterior.noise_variance


@pytest.mark.parametrize(
    "case", ["few", "low rank", "rough", "float32", "weighted", "wild", "last rows differ"]
)
def test_a_fit_on_a_device_is_the_fit_on_the_host(many, regressor, to_device, case):
    X, y = (part[: 200 if case == "few" else None].copy() for part in many)
    generator, weights = np.random.default_rng(0), None
    if case == "rough":
        X += generator.normal(size=X.shape)
    elif case == "float32":
        X, y = (X + 100).astype(np.float32), y.astype(np.float32)
    elif case == "weighted":
        weights = generator.integers(0, 3, len(y))
    elif case == "wild":
        y[777] = 1e6
    elif case == "last rows differ":
        X[-4:, 150:153] += 20
        y[-4:] += 3
    there = to_device(X)
    model = regressor().fit(there, to_device(y), None if weights is None else to_device(weights))
    expected = fk.PenalizedRegressor().fit(X, y, weights)
    assert_same_fit(model, expected, X)
    assert set(model.summary().outliers) == set(expected.summary().outliers)
    np.testing.assert_allclose(beside(model.predict(there), there), model.predict(X), atol=1e-9)


def test_gaps_unsorted_points_and_several_responses_are_served_on_a_device(many, regressor, to_device):
    X, y = many[0][:, ::-1].copy(), np.column_stack([many[1], -many[1]])
    X[5000, 7] = np.nan
    with pytest.warns(fk.GapWarning, match="first in curve 5000"):
        model = regressor(grid=DESIGN.grid[::-1]).fit(to_device(X), to_device(y))
    assert DESIGN.excess_risk(model.slope_[0]) < 1e-3
    assert DESIGN.excess_risk(-model.slope_[1].values) < 1e-3


def test_a_bad_response_on_a_device_is_named(many, to_device):
    X, y = many
    with pytest.raises(ValueError, match="NaN or infinite for 1 samples, first for 9"):
        fk.PenalizedRegressor().fit(to_device(X), to_device(np.where(np.arange(len(y)) == 9, np.nan, y)))


def test_a_model_from_a_device_does_all_that_another_does(many, regressor, to_device, tmp_path):
    X, y = many
    there, model = to_device(X[:50]), regressor().fit(to_device(X), to_device(y))
    fk.save(model, tmp_path / "model.npz")
    loaded = fk.load(tmp_path / "model.npz")
    np.testing.assert_allclose(to_host(model.predict_interval(there)), loaded.predict_interval(X[:50]))
    np.testing.assert_allclose(to_host(model.novelty(there)), loaded.novelty(X[:50]))
    assert model.score(there, to_device(y[:50])) == pytest.approx(loaded.score(X[:50], y[:50]))
    assert model.diagnostics().equals(loaded.diagnostics())
    model.partial_fit(there, to_device(y[:50]))
    np.testing.assert_allclose(model.predict(X[:5]), loaded.partial_fit(X[:50], y[:50]).predict(X[:5]))


def test_curves_on_a_device_stay_there_inside_xarray(many, regressor, to_device):
    (X, y), there = many, to_device(many[0])
    if is_torch_array(there):
        pytest.skip("xarray does not hold tensors")
    age = np.random.default_rng(0).normal(size=len(y))
    data = xr.Dataset({"x": (("sample", "t"), there), "age": ("sample", age)}, {"t": DESIGN.grid})
    model = regressor().fit(data, y + 2 * age)
    assert model.coef_["age"] == pytest.approx(2, abs=0.02)
    expected = model.predict(data.assign(x=(("sample", "t"), X)))
    np.testing.assert_allclose(beside(model.predict(data), there), expected, atol=1e-9)


@pytest.mark.parametrize("kernel", [fk.Sobolev(2), fk.Gaussian()], ids=repr)
def test_a_stated_kernel_serves_curves_far_from_zero(many, regressor, to_device, kernel):
    X, y = many[0] + 50 * np.exp(DESIGN.grid), many[1]
    assert_same_fit(regressor(kernel).fit(to_device(X), y), fk.PenalizedRegressor(kernel).fit(X, y), X)


@pytest.mark.parametrize(
    "estimator",
    [
        fk.PLSRegressor(),
        fk.PCRegressor(),
        fk.OnlineKernelRegressor(),
        fk.KaczmarzRegressor(precondition=False),
        fk.PenalizedRegressor(reduction=fk.RowSketch(100)),
        fk.PenalizedRegressor(constraint="increasing"),
        make_pipeline(
            fk.Crop(0.1, 0.9), fk.SNV(), fk.SavitzkyGolay(), fk.PointSelector(5), fk.PLSRegressor()
        ),
    ],
    ids=lambda estimator: repr(estimator)[:40],
)
def test_the_other_estimators_take_curves_from_a_device(many, to_device, estimator):
    X, y = many[0][:200, ::5].copy(), many[1][:200]
    predicted = clone(estimator).fit(to_device(X), to_device(y)).predict(to_device(X))
    np.testing.assert_allclose(to_host(predicted), clone(estimator).fit(X, y).predict(X), atol=1e-6)


def test_tensors_that_track_gradients_are_fitted(many, regressor):
    torch = pytest.importorskip("torch")
    X, y = (torch.tensor(part, requires_grad=True) for part in many)
    model = regressor().fit(X, y)
    assert_same_fit(model, fk.PenalizedRegressor().fit(*many), many[0])
    model.predict(X)[0].backward()
    np.testing.assert_allclose(X.grad[0], DESIGN.weights * model.slope_.values)


@pytest.mark.parametrize("step", [0.1, Decaying()], ids=repr)
def test_a_stated_step_means_the_same_on_a_device(many, to_device, step):
    X, y = many[0][:, ::10].copy(), many[1]
    model, expected = (fk.KaczmarzRegressor(step=step, passes=2).fit(data, y) for data in (to_device(X), X))
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-4)


def test_a_dask_array_may_have_its_blocks_on_a_device(many, regressor, to_device):
    X, y = many
    if is_array_api_strict_namespace(array_namespace(to_device(y))):
        pytest.skip("Dask cannot index such blocks")
    blocks = dask.array.from_array(X, (4000, -1)).map_blocks(to_device, meta=X[:0])
    assert_same_fit(regressor().fit(blocks, y), regressor().fit(X, y), X)


@pytest.mark.parametrize("count", [200, 6000])
def test_components_and_classes_on_a_device_are_those_on_the_host(many, to_device, count):
    X, labels = many[0][:count], (many[1][:count] > 0).astype(int)
    there = to_device(X)
    scores = beside(fk.FunctionalPCA(3).fit_transform(there), there)
    np.testing.assert_allclose(scores, fk.FunctionalPCA(3).fit_transform(X), atol=1e-6)
    classifier = fk.FunctionalClassifier().fit(there, to_device(labels))
    assert classifier.score(there, to_device(labels)) == classifier.score(X, labels)
    chances = classifier.predict_proba(there)
    expected = fk.FunctionalClassifier().fit(X, labels).predict_proba(X)
    np.testing.assert_allclose(to_host(chances), expected, atol=1e-4)


@pytest.mark.parametrize("order", ["cyclic", "norm"])
@pytest.mark.parametrize("update", [Block(4), MiniBatch(4)], ids=repr)
def test_the_iteration_on_a_device_is_that_on_the_host(many, to_device, update, order):
    A, y = many[0][:100, ::30].copy(), many[1][:100]
    there, settings = (
        to_device(A),
        {"update": update, "order": order, "average": "tail", "passes": 3, "step": 0.5},
    )
    x = beside(kaczmarz(there, to_device(y), **settings).x, there)
    np.testing.assert_allclose(x, kaczmarz(A, y, **settings).x, atol=1e-7)


def test_a_shuffle_on_a_device_is_a_new_random_permutation_each_pass(to_device):
    rows = np.arange(0, 40_000, 2)
    visits = Visits(to_device(rows), None, True, np.random.default_rng(0))
    passes = np.concatenate([to_host(visits.take(count)) for count in (7, 50_000, 9993)]).reshape(3, -1)
    np.testing.assert_array_equal(np.sort(passes), [rows] * 3)
    # Neither the stored order, the last pass nor the row before says which row comes next.
    correlations = np.corrcoef([rows, *passes, np.roll(passes[0], 1), passes[0] % 8])
    assert np.abs(correlations - np.eye(6)).max() < 4 / np.sqrt(len(rows))


@pytest.mark.parametrize("projection", ["gaussian", "sparse", "fast"])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_randomized_svd_on_a_device_is_that_on_the_host(to_device, projection, noise):
    X = fk.theory.hall_horowitz(points=300, curve_noise=noise).sample(500)[0]
    found, expected = (randomized_svd(A, tolerance=0.05, projection=projection) for A in (to_device(X), X))
    assert found.error == pytest.approx(expected.error, abs=1e-9)
    np.testing.assert_allclose(*(low.left * low.values @ low.right for low in (found, expected)), atol=1e-7)
