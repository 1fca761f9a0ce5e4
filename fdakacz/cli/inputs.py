"""From the command line's words to curves, responses and preprocessing steps."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import fdakacz as fk
from fdakacz.cli import remark
from fdakacz.curves.terms import refuse_mistyped_numbers
from fdakacz.io.datasets import DATASETS


@dataclass(frozen=True)
class Source:
    """A file or a bundled data set, and the options of `read_curves`."""

    data: str
    responses: Path | None
    layout: str | None
    curves: str | None
    id: str | None
    axis: str | None
    sheet: str | None
    decimal: str | None

    def like(self, path: Path, responses: Path | None) -> "Source":
        """Return another file, to be read with the same options."""
        return replace(self, data=str(path), responses=responses)

    def read(self) -> xr.Dataset:
        """Return the data, and say what was understood."""
        if self.data.lower() not in DATASETS or Path(self.data).is_file():
            if not Path(self.data).exists() and not Path(self.data).suffix:
                raise ValueError(f"{self.data} is neither a file nor one of {', '.join(DATASETS)}")
            data = fk.read_curves(
                self.data, **{key: value for key, value in vars(self).items() if key != "data"}
            )
            remark(f"{self.data}: {data.understood}")
            return data
        data = fk.load_dataset(self.data.lower())
        if self.curves is None:
            return data
        curves = [str(name) for name in data if data[name].ndim > 1]
        wanted = [_match(name, curves, "--curves") for name in self.curves.split(",")]
        return data.drop_vars([name for name in curves if name not in wanted])


@dataclass(frozen=True, eq=False)
class Task:
    """The samples that have every response: their predictors, responses and groups."""

    X: xr.Dataset
    y: xr.Dataset
    groups: np.ndarray | None
    classify: bool

    @classmethod
    def of(
        cls,
        data: xr.Dataset,
        targets: list[str] | None,
        covariates: list[str] | None,
        groups: str | None,
        classify: bool,
        categories: list[str] | None = None,
    ) -> "Task":
        """Pick the named columns. No other column is used, since it may well be another response."""
        columns = [str(name) for name in data if data[name].ndim == 1]
        if not targets:
            choices = f"one of {', '.join(columns)}" if columns else "a column of a file given by --responses"
            raise ValueError(f"no target is named; pass --target with {choices}")
        targets, covariates = (
            _names(targets, columns, "--target"),
            _names(covariates or [], columns, "--covariate"),
        )
        coded = _names(categories or [], columns, "--category")
        data = data.assign({name: _as_labels(data[name]) for name in coded})
        covariates += [name for name in coded if name not in covariates]
        known = np.all([data[name].notnull() for name in targets], axis=0)
        if not known.any():
            raise ValueError(f"no sample has a value for {' and '.join(targets)}; name another --target")
        if not known.all():
            remark(f"left out {np.sum(~known)} of {len(known)} samples that lack {' or '.join(targets)}")
            data = data.isel(sample=np.flatnonzero(known))
        y = data[targets]
        for name in [] if classify else targets:
            if y[name].dtype.kind in "OUS":
                refuse_mistyped_numbers(name, y[name].values)
        classify = classify or any(y[name].dtype.kind in "OUSb" for name in targets)
        if classify:
            if len(targets) > 1:
                raise ValueError("a class label cannot be fitted along with other targets; pass one --target")
            y = y.map(_as_labels)
        labels = None
        if groups is not None:
            identifier = str(data["sample"].attrs.get("long_name", "sample"))
            column = _match(groups, [*columns, identifier], "--groups")
            labels = data[column if column in columns else "sample"].values
        return cls(data[[name for name in data if data[name].ndim > 1] + covariates], y, labels, classify)

    @property
    def targets(self) -> list[str]:
        return list(map(str, self.y))

    @property
    def covariates(self) -> list[str]:
        return [str(name) for name in self.X if self.X[name].ndim == 1]

    def validation(self, source: Source) -> "Task":
        """Return the same task on another file."""
        data = source.read()
        try:
            return Task.of(data, self.targets, self.covariates, None, self.classify)
        except ValueError as error:
            raise ValueError(f"in the test file {source.data}, {error}") from error


def _as_labels(column: xr.DataArray) -> xr.DataArray:
    cells = column.values.tolist()
    labels = [
        cell if cell != cell else f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells
    ]
    return column.copy(data=np.array(labels, dtype=object))


def _names(words: list[str], columns: list[str], option: str) -> list[str]:
    parts = [part for word in words for part in ([word] if word in columns else word.split(","))]
    return list(dict.fromkeys(_match(part, columns, option) for part in parts))


def _match(word: str, names: list[str], option: str) -> str:
    """Return the name that was meant, in whatever letter case."""
    alike = [name for name in names if name.casefold() == word.strip().casefold()]
    if word in names or len(alike) == 1:
        return word if word in names else alike[0]
    raise ValueError(
        f"{option} is {word!r} but must be one of: {', '.join(names) or 'none; see --responses'}"
    )


def steps(span: str | None, snv: bool, derivative: int | None, window: int) -> list[Any]:
    """Return the preprocessing steps, in the order range, SNV, derivative."""
    chosen: list[Any] = []
    if span is not None:
        if not re.fullmatch(r"[-+\d.eE ]*:[-+\d.eE ]*", span):
            raise ValueError(f"--range is {span!r} but must be LOW:HIGH, such as 900:1000")
        chosen.append(fk.Crop(*(end.strip() or None for end in span.split(":"))))
    if snv:
        chosen.append(fk.SNV())
    if derivative is not None:
        chosen.append(fk.SavitzkyGolay(derivative, window))
    return chosen
