"""The commands and their options. Nothing heavy is imported until one runs, so that help is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from fdakacz.io.datasets import DATASETS

app = typer.Typer(
    help="Functional linear regression: Y = α + ∫X(t)β(t)dt + ε.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Method(StrEnum):
    kaczmarz = "kaczmarz"
    penalized = "penalized"


class KernelName(StrEnum):
    sobolev0 = "sobolev0"
    sobolev1 = "sobolev1"
    sobolev2 = "sobolev2"
    periodic = "periodic"


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Data = Annotated[
    str, typer.Argument(metavar="DATA", help=f"A file of curves, or one of: {', '.join(DATASETS)}.")
]
Targets = Annotated[
    list[str] | None, _option("The response, or a class label. Repeat for several.", metavar="COLUMN")
]
Covariates = Annotated[
    list[str] | None, _option("A scalar or categorical predictor. Repeatable.", metavar="COLUMN")
]
Categories = Annotated[list[str] | None, _option("A covariate whose numbers are labels.", metavar="COLUMN")]
Groups = Annotated[str | None, _option("The specimen or subject of each row.", metavar="COLUMN")]
Classify = Annotated[bool, _option("Take a numeric target as class labels.", "--classify")]
Range = Annotated[str | None, _option("Keep this part of the axis.", "--range", metavar="LOW:HIGH")]
Snv = Annotated[bool, _option("Correct scatter by the standard normal variate.", "--snv")]
Derivative = Annotated[
    int | None, _option("Take this Savitzky–Golay derivative (0 smooths).", metavar="0|1|2")
]
Window = Annotated[int, typer.Option(help="The derivative's window.", metavar="POINTS")]
Plot = Annotated[Path | None, _option("Draw a figure: PNG, PDF or SVG.", metavar="FILE")]
Json = Annotated[bool, _option("Print the result as JSON.", "--json")]
Responses = Annotated[Path | None, _option("A second file with the responses.", metavar="FILE")]
TestResponses = Annotated[Path | None, _option("The responses of --test, if apart.", metavar="FILE")]
Layout = Annotated[
    str | None, _option("The table's layout, if it is unclear.", metavar="wide|transposed|long|bare")
]
Curves = Annotated[
    str | None, _option("The curves to use: prefixes or variables, with commas between.", metavar="NAMES")
]
Id = Annotated[str | None, _option("The column of identifiers.", "--id", metavar="COLUMN")]
Axis = Annotated[str | None, _option("The column that holds the axis.", metavar="COLUMN")]
Sheet = Annotated[str | None, _option("The workbook's sheet.", metavar="NAME")]
Decimal = Annotated[str | None, _option("The decimal mark.", metavar=".|,")]


@app.command()
def fit(
    data: Data,
    target: Targets = None,
    covariate: Covariates = None,
    category: Categories = None,
    groups: Groups = None,
    classify: Classify = False,
    method: Annotated[Method | None, _option("The regressor: kaczmarz by default.")] = None,
    kernel: Annotated[KernelName | None, _option("A fixed kernel, in place of the learnt one.")] = None,
    robust: Annotated[bool, _option("Give less weight to every outlying response.", "--robust")] = False,
    span: Range = None,
    snv: Snv = False,
    derivative: Derivative = None,
    window: Window = 11,
    test: Annotated[Path | None, _option("Score the model on this validation file.", metavar="FILE")] = None,
    test_responses: TestResponses = None,
    out: Annotated[Path | None, _option("Save the model.", metavar="MODEL.npz")] = None,
    plot: Plot = None,
    json: Json = False,
    responses: Responses = None,
    layout: Layout = None,
    curves: Curves = None,
    identifier: Id = None,
    axis: Axis = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Fit a slope, and print what was found."""
    from fdakacz.cli import inputs, jobs

    source = inputs.Source(data, responses, layout, curves, identifier, axis, sheet, decimal)
    jobs.protect([data, responses, test, test_responses], [out, plot])
    task = inputs.Task.of(source.read(), target, covariate, groups, classify, category)
    estimator = jobs.estimator_for(task, method, kernel, robust)
    validation = None if test is None else source.like(test, test_responses)
    jobs.fit(task, inputs.steps(span, snv, derivative, window), estimator, validation, out, plot, json)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by fit --out.")],
    data: Data,
    level: Annotated[float, typer.Option(help="The probability of the intervals.")] = 0.95,
    out: Annotated[Path | None, _option("Write the predictions here.", metavar="FILE.csv")] = None,
    json: Json = False,
    responses: Annotated[Path | None, _option("A second file with the covariates.", metavar="FILE")] = None,
    layout: Layout = None,
    curves: Curves = None,
    identifier: Id = None,
    axis: Axis = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Predict from a saved model, with intervals and a flag for unusual curves."""
    from fdakacz.cli import inputs, jobs

    source = inputs.Source(data, responses, layout, curves, identifier, axis, sheet, decimal)
    jobs.protect([model, data, responses], [out])
    jobs.predict(model, source, level, out, json)


@app.command()
def compare(
    data: Data,
    target: Targets = None,
    covariate: Covariates = None,
    category: Categories = None,
    groups: Groups = None,
    classify: Classify = False,
    folds: Annotated[int | None, _option("Of the cross-validation: 5, or one per group if fewer.")] = None,
    span: Range = None,
    snv: Snv = False,
    derivative: Derivative = None,
    window: Window = 11,
    test: Annotated[Path | None, _option("Also score each estimator on this file.", metavar="FILE")] = None,
    test_responses: TestResponses = None,
    out: Annotated[Path | None, _option("Write the held-out predictions here.", metavar="FILE.csv")] = None,
    plot: Plot = None,
    json: Json = False,
    responses: Responses = None,
    layout: Layout = None,
    curves: Curves = None,
    identifier: Id = None,
    axis: Axis = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Cross-validate Kaczmarz, Yuan–Cai, principal components and PLS."""
    from fdakacz.cli import inputs, jobs

    source = inputs.Source(data, responses, layout, curves, identifier, axis, sheet, decimal)
    jobs.protect([data, responses, test, test_responses], [out, plot])
    task = inputs.Task.of(source.read(), target, covariate, groups, classify, category)
    validation = None if test is None else source.like(test, test_responses)
    jobs.compare(task, inputs.steps(span, snv, derivative, window), folds, validation, out, plot, json)
