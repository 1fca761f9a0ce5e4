"""What each command does, once its options are understood."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

import fdakacz as fk
from fdakacz.cli import remark
from fdakacz.cli.inputs import Source, Task
from fdakacz.curves.containers import is_instance
from fdakacz.io.writing import inert_table, replacing, write_table

_FIGURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def protect(inputs: list[Any], outputs: list[Path | None]) -> None:
    """Refuse, before any work is done, an output that has no folder or would replace an input."""
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise ValueError(
                f"{path} is named twice, and would be overwritten; choose another name for the output"
            )
        if not path.resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist; create it first")
        taken.add(path.resolve())


def estimator_for(task: Task, method: str | None, kernel: str | None, robust: bool) -> Any:
    """Return the regressor or classifier that the options ask for."""
    chosen = (
        None if kernel is None else fk.Periodic() if kernel == "periodic" else fk.Sobolev(int(kernel[-1]))
    )
    if task.classify:
        if robust or method:
            raise ValueError(
                f"{task.targets[0]} holds class labels, but --robust and --method are for numbers"
            )
        return fk.FunctionalClassifier(kernel=chosen)
    kind = fk.PenalizedRegressor if method == "penalized" else fk.KaczmarzRegressor
    return kind(chosen, loss="robust" if robust else "auto")


def fit(
    task: Task,
    steps: list[Any],
    estimator: Any,
    test: Source | None,
    out: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Fit, save, draw and report."""
    X, validation = _prepare(task, steps, test, plot)
    estimator.fit(X, task.y if len(task.targets) > 1 else task.y[task.targets[0]], groups=task.groups)
    model = _chain(steps, estimator)
    if out is not None:
        fk.save(model, out)
        remark(f"saved the model to {out}")

    reports: dict[str, dict[str, Any]] = {}
    texts = []
    for name in task.targets:
        if task.classify:
            counts = pd.Series(task.y[name].values).value_counts().sort_index()
            error = float(np.mean(np.asarray(estimator.predict(X)) != task.y[name].values))
            reports[name] = {"classes": counts.to_dict(), "training error rate": error}
            classes = ", ".join(f"{label} ({count})" for label, count in counts.items())
            texts.append(f"FunctionalClassifier for {name}: {classes}\n  training error rate  {error:.3g}")
        else:
            summary = estimator.summary(name)
            reports[name] = summary.to_dict()
            texts.append(str(summary))
        if validation is not None:
            scores = reports[name]["test"] = _test_scores(model, validation, name)
            texts.append("test set: " + ", ".join(f"{key} {value:.4g}" for key, value in scores.items()))
    _print(reports, "\n\n".join(texts), as_json)
    if plot is not None:
        _save_figure(_draw_slopes(estimator), plot)


def predict(path: Path, source: Source, level: float, out: Path | None, as_json: bool) -> None:
    """Write each prediction, with its interval or probabilities, and whether its curve is unusual."""
    model = fk.load(path)
    *steps, estimator = (
        [step for _, step in model.steps] if is_instance(model, "sklearn.pipeline", "Pipeline") else [model]
    )
    if not (is_regressor(estimator) or is_classifier(estimator)):
        raise ValueError(
            f"{path} holds a {type(estimator).__name__}, which does not predict; pass a regressor"
        )
    X = source.read()
    ids = pd.Index(X["sample"].values, name=X["sample"].attrs.get("long_name") or "sample")
    for step in steps:
        X = step.transform(X)
    predicted = np.asarray(estimator.predict(X)).reshape(len(ids), -1)
    names = (
        estimator.outputs_.names
        if is_regressor(estimator) and hasattr(estimator, "outputs_")
        else ["predicted"]
    )
    limits = (
        np.asarray(estimator.predict_interval(X, level)) if hasattr(estimator, "predict_interval") else None
    )
    columns: dict[str, Any] = {}
    for k, name in enumerate(names):
        columns[name] = predicted[:, k]
        if limits is not None:
            columns[f"{name}_lower"], columns[f"{name}_upper"] = limits.reshape(len(ids), -1, 2)[:, k].T
    if hasattr(estimator, "predict_proba"):
        columns |= {
            f"p({c})": p
            for c, p in zip(estimator.classes_, np.asarray(estimator.predict_proba(X)).T, strict=True)
        }
    if hasattr(estimator, "novelty"):
        far = columns["far_from_training"] = estimator.novelty(X) > 1
        if far.any():
            remark(
                f"{far.sum()} of {len(ids)} curves lie far outside the training curves, first {ids[far][0]}"
            )
    table = pd.DataFrame(columns, ids)
    if out is not None:
        write_table(table, out)
        remark(f"wrote {len(table)} predictions to {out}")
    if as_json:
        _print(table.reset_index(allow_duplicates=True).to_dict("records"), "", True)
    elif out is None:
        inert_table(table).to_csv(sys.stdout, index=False, float_format="%.8g", lineterminator="\n")


def compare(
    task: Task,
    steps: list[Any],
    folds: int | None,
    test: Source | None,
    out: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Cross-validate the default estimators on each target."""
    from fdakacz.comparison import default_estimators

    # Each step acts on one curve at a time, so no fold learns from another.
    X, validation = _prepare(task, steps, test, plot)
    results = {}
    if folds is None:
        folds = 5 if task.groups is None else min(5, len(pd.unique(task.groups)))
    for name in task.targets:
        result = results[name] = fk.compare(
            X, task.y[name], default_estimators(task.classify), cv=folds, groups=task.groups
        )
        if validation is not None:
            score = result.table.columns[0]
            models = (_chain(steps, result.models[label]) for label in result.table.index)
            result.table[f"test {score}"] = [_test_scores(model, validation, name)[score] for model in models]
    _print(
        {name: r.table.to_dict("index") for name, r in results.items()},
        "\n\n".join(map(str, results.values())),
        as_json,
    )
    if out is not None:
        tables = {name: result.predictions for name, result in results.items()}
        write_table(pd.concat(tables, names=["target"]), out)
    if plot is not None:
        for name, result in results.items():
            suffix = f"-{task.targets.index(name) + 1}" if len(results) > 1 else ""
            _save_figure(result.plot().figure, plot.with_stem(plot.stem + suffix))


def _prepare(task: Task, steps: list[Any], test: Source | None, plot: Path | None) -> tuple[Any, Task | None]:
    """Return the preprocessed curves and the validation set, after the checks that need no fit."""
    if plot is not None and plot.suffix.lower() not in _FIGURES:
        raise ValueError(f"--plot is {plot} but must end in one of {', '.join(_FIGURES)}")
    X, validation = task.X, None if test is None else task.validation(test)
    for step in steps:
        X = step.fit_transform(X)
    return X, validation


def _chain(steps: list[Any], estimator: Any) -> Any:
    if not steps:
        return estimator
    from sklearn.pipeline import make_pipeline

    return make_pipeline(*steps, estimator)


def _test_scores(model: Any, validation: Task, name: str) -> dict[str, float]:
    observed, predicted = validation.y[name].values, model.predict(validation.X)
    predicted = np.asarray(predicted.sel(response=name) if predicted.ndim > 1 else predicted)
    if validation.classify:
        return {"samples": len(observed), "error rate": float(np.mean(predicted != observed))}
    errors = predicted - observed
    rmse, spread = np.sqrt(np.mean(errors**2)), np.std(observed) or np.nan
    scores = {"RMSE": rmse, "bias": errors.mean(), "R²": 1 - (rmse / spread) ** 2}
    return {"samples": len(observed)} | {key: float(value) for key, value in scores.items()}


def _print(result: Any, text: str, as_json: bool) -> None:
    # JSON has no NaN or infinity: reading them back as None turns them into null.
    plain = json.loads(json.dumps(result, default=str), parse_constant=lambda _: None)
    print(json.dumps(plain, indent=2) if as_json else text)


def _draw_slopes(estimator: Any) -> Any:
    from matplotlib.figure import Figure

    from fdakacz.plots.labels import literal

    panels = {
        f"{output} on {curve}": slope
        for curve, slopes in estimator.slopes_.items()
        for output, slope in (
            slopes if isinstance(slopes, Mapping) else {estimator.outputs_.names[0]: slopes}
        ).items()
    }
    figure = Figure((7, 0.5 + 3 * len(panels)), layout="constrained")
    for ax, (title, slope) in zip(np.ravel(figure.subplots(len(panels))), panels.items(), strict=True):
        slope.plot(ax).set_title(literal(title))
    return figure


def _save_figure(figure: Any, path: Path) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=150)
    remark(f"drew {path}")
