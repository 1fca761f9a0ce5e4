"""What a model takes as input: curves on their grids, and scalar covariates."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from fdakacz.curves.grid import Grid


def refuse_mistyped_numbers(name: str, values: np.ndarray) -> None:
    """One cell such as "<0.5" makes a column text, which must not turn its numbers into labels."""
    import pandas as pd

    distinct = pd.Series(pd.unique(values)).dropna().astype(str)
    words = distinct[pd.to_numeric(distinct.str.replace(",", "."), errors="coerce").isna()]
    if 0 < len(words) < len(distinct) / 3:
        raise ValueError(
            f"{name} holds {words.iloc[0]!r} among numbers; correct that value or, if these are labels, "
            "start each with a letter"
        )


@dataclass(frozen=True, eq=False)
class Term:
    """One curve per sample. ``columns`` are a DataFrame's column names, in its order."""

    name: str
    grid: Grid
    units: str = ""
    columns: tuple[str, ...] = ()
    placed: bool = True  # False if the grid on [0, 1] was made up for unlabelled columns


@dataclass(frozen=True)
class Covariate:
    """One number per sample or, if it has ``levels``, one category, coded against the first level."""

    name: str
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> "Covariate":
        """Take numbers as they are, and anything else as categories."""
        if values.dtype.kind in "fiub":
            return cls(name)
        refuse_mistyped_numbers(name, values)
        levels = tuple(np.unique(values.astype(str)).tolist())
        if len(levels) > max(len(values) / 2, 2):
            raise ValueError(
                f"{name} has {len(levels)} levels in {len(values)} samples, too many for a category; "
                "leave identifiers out of X, and convert numbers or dates to floats"
            )
        return cls(name, levels)

    @property
    def columns(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels[1:]] if self.levels else [self.name]

    def encode(self, values: Any, ids: np.ndarray) -> np.ndarray:
        """Return the columns, of shape (n, len(columns))."""
        import pandas as pd

        if not self.levels:
            numbers = np.asarray(pd.to_numeric(values, errors="coerce"), dtype=float)
            self._refuse(~np.isfinite(numbers), values, ids, "a finite number")
            return numbers[:, None]
        labels = values.astype(str)
        if values.dtype.kind in "fiu":  # a file that holds only the level "01" is read as numbers
            numbers = pd.to_numeric(pd.Series(self.levels, self.levels), errors="coerce").dropna()
            spelling = dict(zip(numbers, numbers.index, strict=True))
            labels = np.array([spelling.get(value, str(value)) for value in values.tolist()])
        self._refuse(pd.isna(values) | (labels == ""), values, ids, "a category")
        self._refuse(~np.isin(labels, self.levels), values, ids, f"one of {', '.join(self.levels)}")
        return (labels[:, None] == np.array(self.levels[1:], dtype=str)).astype(float)

    def _refuse(self, wrong: np.ndarray, values: np.ndarray, ids: np.ndarray, expected: str) -> None:
        if wrong.any():
            row = wrong.argmax()
            raise ValueError(
                f"{self.name} is {str(values[row])!r} for sample {ids[row]} but must be {expected}; "
                "correct or drop that sample"
            )


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of a model's rows: the covariates, then each term's values in the order of its grid."""

    terms: tuple[Term, ...]
    covariates: tuple[Covariate, ...] = ()

    @cached_property
    def covariate_columns(self) -> list[str]:
        return [column for covariate in self.covariates for column in covariate.columns]

    @cached_property
    def spans(self) -> list[slice]:
        """Each term's columns."""
        edges = list(accumulate((term.grid.size for term in self.terms), initial=len(self.covariate_columns)))
        return list(map(slice, edges, edges[1:]))

    @property
    def width(self) -> int:
        return self.spans[-1].stop
