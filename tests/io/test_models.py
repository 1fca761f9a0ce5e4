"""Model files. ``python tests/io/test_models.py`` writes any missing file of the current format."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fdakacz as fk
from fdakacz.io.models import FORMAT
from fdakacz.solvers import Block, Decaying, FiniteHorizon, MiniBatch, Row

FOLDER = Path(__file__).parent
# From formulas rather than a random generator, whose stream may change between releases of NumPy.
PHASES = np.arange(1.0, 31)[:, None] ** 1.5
X = xr.DataArray(
    np.sin(PHASES * np.sqrt(np.arange(2, 14))).cumsum(axis=1), {"t": np.arange(12.0)}, ("sample", "t")
)
Y = X.values[:, 3] - X.values[:, 8] + 0.2 * np.cos(7 * PHASES[:, 0])
MIXED = xr.Dataset(
    {
        "x": X,
        "image": (("sample", "a", "b"), X.values.reshape(30, 3, 4) ** 2),
        "site": ("sample", list("ab") * 15),
    }
)
textbook = {"precondition": False}

MODELS = {
    "penalized": fk.PenalizedRegressor(),
    "penalized-mixed": fk.PenalizedRegressor({"x": fk.Periodic(), "image": (fk.Gaussian(), fk.Matern())}),
    "penalized-constrained": fk.PenalizedRegressor(fk.Sobolev(2), constraint=(-1, None)),
    "penalized-reduced": fk.PenalizedRegressor(fk.Sobolev(1), reduction=fk.Reduction(4)),
    "penalized-sketched": fk.PenalizedRegressor(fk.Sobolev(1), reduction=fk.RowSketch(20)),
    "penalized-stream": fk.PenalizedRegressor(),
    "kaczmarz": fk.KaczmarzRegressor(),
    "kaczmarz-textbook": fk.KaczmarzRegressor(np.minimum, **textbook, step=Decaying(), update=Row(1.0)),
    "kaczmarz-block": fk.KaczmarzRegressor(fk.Sobolev(0), step=FiniteHorizon(0.5, 0.5), update=Block(2)),
    "kaczmarz-batch": fk.KaczmarzRegressor(fk.Sobolev(0), update=MiniBatch(2)),
    "kaczmarz-stream": fk.KaczmarzRegressor(),
    "kaczmarz-textbook-stream": fk.KaczmarzRegressor(**textbook),
    "online-kernel": fk.OnlineKernelRegressor(),
    "online-kernel-stream": fk.OnlineKernelRegressor(),
    "classifier": fk.FunctionalClassifier(class_weight={"high": 2.0}),
    "pcr": fk.PCRegressor(),
    "pls": fk.PLSRegressor(),
    "pca": fk.FunctionalPCA(2),
    "selector": fk.PointSelector(3, n_curves=2),
    "pipeline": make_pipeline(
        fk.Crop(1, 10), fk.SNV(), fk.SavitzkyGolay(1, 3), fk.PenalizedRegressor(fk.Sobolev(1))
    ),
}


def data_for(name):
    return MIXED if "mixed" in name else X


def fitted(name):
    model = clone(MODELS[name])
    y = np.where(Y > 0, "high", "low") if is_classifier(model) else Y
    return (model.partial_fit if "stream" in name else model.fit)(data_for(name), y)


def outputs(model, name):
    """Everything that the model can say of five curves, as one vector."""
    new = data_for(name).isel(sample=slice(5))
    methods = [
        "predict_proba" if is_classifier(model) else "predict",
        "predict_interval",
        "novelty",
        "transform",
    ]
    results = [getattr(model, method)(new) for method in methods if hasattr(model, method)]
    if hasattr(model, "summary"):
        results.append([model.summary().edf, model.summary().noise])
    return np.concatenate([np.ravel(result) for result in results])


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_says_the_same(tmp_path, name):
    model = fitted(name)
    fk.save(model, tmp_path / "model")
    loaded = fk.load(tmp_path / "model")
    np.testing.assert_allclose(outputs(loaded, name), outputs(model, name), rtol=1e-12)
    if "textbook" not in name:
        assert repr(loaded) == repr(model)
    if hasattr(model, "summary"):
        for ours, theirs in zip(loaded.slopes_.values(), model.slopes_.values(), strict=True):
            np.testing.assert_allclose(ours.band().upper.values, theirs.band().upper.values)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("format-*/*.npz")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_files_of_every_format_still_open(path):
    model, expected = fk.load(path), json.loads((path.parent / "outputs.json").read_text())[path.stem]
    # A stream is solved when it is read, by whichever release reads it.
    tolerance = 0.05 if "stream" in path.stem else 1e-6
    np.testing.assert_allclose(outputs(model, path.stem), expected, rtol=tolerance, atol=tolerance)
    if "stream" in path.stem:
        assert np.isfinite(model.partial_fit(X + 0.1, Y).predict(X)).all()


def test_the_current_format_has_a_file_for_every_estimator():
    assert {path.stem for path in FOLDER.glob(f"format-{FORMAT}/*.npz")} == set(MODELS)
    public = {name for name in fk.__all__ if hasattr(getattr(fk, name), "fit")}
    assert [name for name in public if name not in repr([MODELS, MODELS["pipeline"].steps])] == []


def test_identifiers_dates_and_an_index_as_grid_survive(tmp_path):
    frame = pd.DataFrame(X.values, [f"s{k}" for k in range(30)])
    model = fk.PenalizedRegressor(grid=pd.date_range("2024-01-01", periods=12)).fit(frame, Y)
    fk.save(model, tmp_path / "model.npz")
    loaded = fk.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.diagnostics(), model.diagnostics())
    assert clone(loaded).fit(frame, Y).slope_("2024-01-05") == model.slope_("2024-01-05")


def test_a_kernel_function_must_be_given_again_to_refit():
    with pytest.raises(ValueError, match="minimum is not kept"):
        fk.load(FOLDER / "format-1/kaczmarz-textbook.npz").fit(X, Y)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model.npz").write_text("old")
    with pytest.raises(TypeError, match="StandardScaler cannot be saved"):
        fk.save(make_pipeline(StandardScaler(), fk.PLSRegressor()).fit(X, Y), path)
    with pytest.raises(NotFittedError):
        fk.save(fk.PLSRegressor(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_reported_or_harmless(tmp_path, place, cut):
    source = FOLDER / "format-1/pls.npz"
    content = bytearray(source.read_bytes())
    content[at := int(place * len(content))] ^= 0xFF
    (tmp_path / "damaged.npz").write_bytes(content[:at] if cut else content)
    try:
        result = fk.load(tmp_path / "damaged.npz").intercept_
    except ValueError as error:
        result = str(error)
    assert result == fk.load(source).intercept_ or "damaged or is not" in result


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": FORMAT + 1}, "upgrade fdakacz"),
        ({"format": "other"}, "not an fdakacz model"),
        ({"model": {"class": "collections:Counter", "fields": {}}}, "not an fdakacz model"),
        ({"model": {"class": "fdakacz.io.writing:Path", "fields": {}}}, "not an fdakacz model"),
    ],
)
def test_a_newer_or_foreign_file_is_refused(tmp_path, header, message):
    text = json.dumps({"format": "fdakacz", "version": FORMAT} | header)
    np.savez(tmp_path / "model.npz", header=np.frombuffer(text.encode(), np.uint8))
    with pytest.raises(ValueError, match=message):
        fk.load(tmp_path / "model.npz")


if __name__ == "__main__":
    (folder := FOLDER / f"format-{FORMAT}").mkdir(exist_ok=True)
    record = folder / "outputs.json"
    known = json.loads(record.read_text()) if record.exists() else {}
    for name in MODELS.keys() - known.keys():
        fk.save(model := fitted(name), folder / f"{name}.npz")
        known[name] = outputs(model, name).tolist()
    record.write_text(json.dumps(known, sort_keys=True))
