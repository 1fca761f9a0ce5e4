import array_api_strict
import dask.array
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

import fdakacz as fk
from fdakacz.curves.grid import trapezoid_weights
from fdakacz.curves.predictors import Predictors


def brownian(count, points, seed=0):
    generator = np.random.default_rng(seed)
    t = np.sort(generator.uniform(2, 7, points))
    return t, 100 + np.cumsum(generator.normal(size=(count, points)), axis=1)


def dense_pca(t, curves):
    roots = np.sqrt(trapezoid_weights(t))
    _, singular, right = np.linalg.svd((curves - curves.mean(axis=0)) * roots, full_matrices=False)
    return singular**2 / (len(curves) - 1), right / roots


def test_it_passes_scikit_learns_checks():
    check_estimator(fk.FunctionalPCA())


@pytest.mark.parametrize("shape", [(40, 30), (900, 300), (200, 1500)])
def test_components_are_those_of_a_full_svd(shape):
    t, curves = brownian(*shape)
    pca, (variances, functions) = fk.FunctionalPCA(6, grid=t).fit(curves), dense_pca(t, curves)
    np.testing.assert_allclose(pca.explained_variance_, variances[:6], rtol=1e-6)
    np.testing.assert_allclose(pca.explained_variance_ratio_, variances[:6] / variances.sum(), rtol=1e-6)
    overlaps = pca.components_(t) * trapezoid_weights(t) @ functions[:6].T
    np.testing.assert_allclose(np.abs(overlaps), np.eye(6), atol=1e-3)
    np.testing.assert_allclose(pca.mean_(t), curves.mean(axis=0))


@pytest.mark.parametrize("share", [0.5, 0.97, 0.997])
def test_a_share_gives_the_fewest_components_that_explain_it(share):
    t, curves = brownian(900, 300)
    variances = dense_pca(t, curves)[0]
    fewest = 1 + np.sum(np.cumsum(variances) < share * variances.sum())
    assert fk.FunctionalPCA(share, grid=t).fit(curves).n_components_ == fewest


def test_components_of_white_noise_explain_nearly_all_that_the_exact_ones_do():
    t, curves = np.linspace(0, 1, 500), np.random.default_rng(0).normal(size=(800, 500))
    assert (
        fk.FunctionalPCA(5).fit(curves).explained_variance_.sum() > 0.99 * dense_pca(t, curves)[0][:5].sum()
    )


def test_components_match_scikit_fdas():
    from skfda import FDataGrid
    from skfda.preprocessing.dim_reduction import FPCA

    temperature = fk.load_dataset("weather").temperature
    data = FDataGrid(temperature.values, temperature.day.values)
    ours, peer = fk.FunctionalPCA(4).fit(data), FPCA(4).fit(data)
    own, theirs = ours.components_(temperature.day.values), peer.components_.data_matrix[..., 0]
    theirs = theirs * np.sign(np.sum(own * theirs, axis=1, keepdims=True))
    # scikit-fda integrates by Simpson's rule, which on these rough curves differs a little.
    assert np.trapezoid((own - theirs) ** 2, temperature.day.values).max() < 0.02**2
    np.testing.assert_allclose(ours.explained_variance_ratio_, peer.explained_variance_ratio_, rtol=0.01)


@pytest.mark.parametrize("source", ["dask", "device", "file"])
def test_curves_kept_elsewhere_give_the_same_scores_and_are_never_read_whole(source, tmp_path, monkeypatch):
    t, curves = brownian(900, 300)
    expected = fk.FunctionalPCA(3, grid=t).fit_transform(curves)
    xr.DataArray(curves, dims=("sample", "t")).to_netcdf(tmp_path / "curves.nc", engine="h5netcdf")
    take = Predictors.take
    monkeypatch.setattr(Predictors, "take", lambda self, rows: take(self, rows))
    monkeypatch.setattr("fdakacz.arrays.chunks._HOST_CHUNK", 50_000)
    with xr.open_dataarray(tmp_path / "curves.nc", engine="h5netcdf") as lazy:
        kept = {"dask": dask.array.from_array(curves, 250), "device": array_api_strict.asarray(curves)}
        pca = fk.FunctionalPCA(3, grid=t)
        scores = pca.fit_transform(kept.get(source, lazy))
    assert isinstance(scores, np.ndarray) == (source != "device")
    np.testing.assert_allclose(np.asarray(scores), expected, atol=1e-6)
    assert pca.inverse_transform(scores).shape == curves.shape


@settings(max_examples=20)
@given(st.integers(2, 12), st.integers(2, 12), st.integers(0, 100))
def test_all_the_components_give_the_curves_back_in_their_own_order(count, points, seed):
    t, curves = brownian(count, points, seed)
    pca = fk.FunctionalPCA(min(count, points), grid=np.random.default_rng(seed).permutation(t))
    np.testing.assert_allclose(pca.inverse_transform(pca.fit_transform(curves)), curves)


def test_images_and_several_curves_keep_their_shapes():
    values = np.random.default_rng(0).normal(size=(9, 4, 5))
    pca = fk.FunctionalPCA(8).fit(values)
    np.testing.assert_allclose(pca.inverse_transform(pca.transform(values)), values)
    both = xr.Dataset({"a": (("sample", "s"), values[:, 0]), "b": (("sample", "t"), values[:, :, 1])})
    pca.fit(both)
    np.testing.assert_allclose(pca.inverse_transform(pca.transform(both))["b"], both.b)
    assert list(pca.components_["a"]) == list(pca.get_feature_names_out())


@pytest.mark.parametrize("shape", [(5, 8), (900, 300)])
def test_constant_curves_have_no_variance(shape):
    pca = fk.FunctionalPCA().fit(np.full(shape, 0.1))
    assert pca.explained_variance_ratio_.tolist() == pca.explained_variance_.tolist() == [0]


def test_a_refused_fit_leaves_the_model_as_it_was():
    meat = fk.load_dataset("tecator")
    pca = fk.FunctionalPCA(3).fit(meat.absorbance)
    before = dict(vars(pca))
    with pytest.raises(ValueError, match="fat is a covariate"):
        pca.fit(meat)
    with pytest.raises(ValueError, match="from 1 to 2"):
        pca.fit(meat.absorbance[:2])
    assert all(value is before[name] for name, value in vars(pca).items())
