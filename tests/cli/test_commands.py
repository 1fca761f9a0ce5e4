import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import fdakacz as fk
from fdakacz.cli import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        streams = capsys.readouterr()
        assert stop.value.code == status, streams.err
        return streams

    return run


@pytest.fixture
def table(meat, tmp_path):
    table = pd.DataFrame(meat.absorbance.values[:, ::4], columns=[f"{850 + 8 * k} nm" for k in range(25)])
    table.insert(0, "id", ["=SUM(A1)", *(f"{k:03}" for k in range(1, 215))])
    table = table.assign(fat=meat.fat.values, water=meat.water.values, batch=np.tile(list("abcde"), 43))
    table[:150].to_csv(tmp_path / "train.csv", index=False)
    table[150:].to_csv(tmp_path / "test.csv", index=False)
    return table


def test_fit_on_a_bundled_data_set_prints_the_summary_and_draws(run, tmp_path):
    assert "KaczmarzRegressor for octane" in run("fit gasoline --target Octane --plot slope.png").out
    assert (tmp_path / "slope.png").stat().st_size > 10_000


def test_predictions_repeat_the_preprocessing_and_equal_pythons(run, table):
    run(
        "fit train.csv --target fat --method penalized --range 870:1030 --snv "
        "--derivative 1 --window 5 --out m.npz"
    )
    printed = pd.read_csv(io.StringIO(run("predict m.npz test.csv").out), dtype={"id": str})
    train, test = map(fk.read_curves, ("train.csv", "test.csv"))
    model = make_pipeline(fk.Crop(870, 1030), fk.SNV(), fk.SavitzkyGolay(1, 5), fk.PenalizedRegressor())
    assert list(printed) == ["id", "fat", "fat_lower", "fat_upper", "far_from_training"]
    assert printed.id.tolist() == table.id[150:].tolist()
    np.testing.assert_allclose(
        printed.fat, model.fit(train.curves, train.fat).predict(test.curves), rtol=1e-6
    )


def test_a_strange_curve_is_flagged_and_a_formula_stays_text(run, table):
    run("fit train.csv --target fat --out m.npz")
    table.iloc[1, 10] += 1
    table[:3].to_csv("new.csv", index=False)
    assert "first 001" in run("predict m.npz new.csv --out p.csv").err
    written = pd.read_csv("p.csv")
    assert written.far_from_training.tolist() == [False, True, False]
    assert written.id[0] == "'=SUM(A1)"


def test_several_targets_a_covariate_and_a_test_set(run, table):
    report = json.loads(
        run("fit train.csv --target fat,water --covariate batch --test test.csv --out m.npz --json").out
    )
    predicted = pd.DataFrame(json.loads(run("predict m.npz test.csv --json").out))
    assert "batch[e]" in report["fat"]["coefficients"]
    assert report["water"]["test"]["RMSE"] == pytest.approx(
        np.sqrt(np.mean((predicted.water - table.water.values[150:]) ** 2))
    )


def test_numbered_batches_can_be_categories(run, table):
    table.assign(batch=np.arange(215) % 3 + 1).to_csv("batches.csv", index=False)
    assert (
        "batch[3]" in run("fit batches.csv --target fat --category batch --test batches.csv --out m.npz").out
    )
    assert len(run("predict m.npz batches.csv").out.splitlines()) == 216


def test_missing_responses_and_points_are_reported(run):
    streams = run("fit dti --target pasat --covariate sex --groups subject --method penalized")
    assert "left out 42 of 382" in streams.err
    assert "missing points" in streams.err
    assert "between groups" in streams.out


def test_compare_scores_the_folds_and_a_test_set(run, table, tmp_path):
    report = json.loads(
        run("compare train.csv --target fat --folds 3 --test test.csv --plot c.svg --out c.csv --json").out
    )
    assert report["fat"]["Kaczmarz"]["test RMSE"] < report["fat"]["textbook Kaczmarz"]["test RMSE"]
    assert len(pd.read_csv("c.csv")) == 150
    assert (tmp_path / "c.svg").exists()


def test_a_class_label_gets_the_classifier(run, table):
    table.assign(kind=np.where(table.fat > 20, "fatty", "lean")).to_csv("kinds.csv", index=False)
    assert "FunctionalClassifier" in run("fit kinds.csv --target kind --out m.npz --plot s.png").out
    printed = pd.read_csv(io.StringIO(run("predict m.npz kinds.csv").out))
    assert np.mean((printed["p(fatty)"] > 0.5) == (table.fat > 20)) > 0.95
    assert ((printed["p(fatty)"] > 0.5) == (printed.predicted == "fatty")).all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit train.csv", "pass --target with one of fat, water, batch"),
        ("fit train.csv --target protein", "must be one of: fat, water, batch"),
        ("fit absent.csv --target fat", "absent.csv"),
        ("fit tecatr --target fat", "tecator"),
        ("fit train.csv --target fat --covariate fat", "both a response and"),
        ("fit train.csv --target fat --out train.csv", "overwritten"),
        ("fit train.csv --target fat --out no/m.npz", "does not exist"),
        ("fit train.csv --target fat --plot a.doc", ".png"),
        ("fit train.csv --target fat --range 5", "LOW:HIGH"),
        ("fit train.csv --target fat --layout tall", "--layout tall"),
        ("fit typo.csv --target fat", "fat holds '<0.5' among numbers"),
        ("compare train.csv --target fat --folds 1", "from 2"),
        ("predict train.csv train.csv", "not an fdakacz model file"),
    ],
)
def test_a_mistake_is_one_line_and_no_output(run, table, command, message):
    table.assign(fat=table.fat.astype(object).where(table.index != 3, "<0.5")).to_csv("typo.csv", index=False)
    streams = run(command, status=1)
    assert streams.err.splitlines()[-1].startswith("error: ")
    assert message in streams.err.splitlines()[-1]
    assert not streams.out


def test_help_imports_nothing_heavy_and_survives_an_ascii_terminal():
    code = "import sys, atexit, fdakacz.cli as c; atexit.register(lambda: print('numpy' in sys.modules))"
    code += "; c.main(['-h'])"
    env = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, env=env)
    assert "compare" in done.stdout
    assert done.stdout.endswith("False\n")
