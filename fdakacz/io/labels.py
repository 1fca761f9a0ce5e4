"""Axis labels: families such as nm850, nm860, ..., clock times and dates, and the axis that each spells."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdakacz.io.cells import numbers, plain
from fdakacz.io.names import describe

# Fewer numbered columns than this are covariates (x1, x2, dose1, dose2) unless the user says otherwise.
MIN_POINTS = 5

_DAY_AND_MONTH = r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH_NAME = rf"(?:\d\d?[- ])?(?:{_MONTHS})[a-z]*[- ](?:\d\d?,? )?\d{{4}}"
_CLOCK = r"(?:(\d+) days? )?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?"
_DATE = re.compile(
    r"(\D*?)((?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|\d{4}-[01]\d|"
    rf"{_MONTH_NAME})(?:[ T]\d\d?:\d\d.*)?)",
    re.IGNORECASE,
)
_TIME = re.compile(rf"(\D*?)({_CLOCK})(?: ?(?:-|–|to) ?{_CLOCK})?", re.IGNORECASE)
_BIN = re.compile(r"^(\d+(?:[.,]\d+)?) ?[-–] ?\d+(?:[.,]\d+)?")
# A dash after a letter joins (wl-850); anywhere else it is a sign.
_NUMERAL = re.compile(
    r"(?:(?<![^\s_=(])[-+])?"
    r"(?:(?<![^-+])[.,]\d+|(?:^\d{1,3}(?:[ '’]\d{3})+(?!\d)|\d+)(?:[.,]\d+){0,2})(?:[eE][-+]?\d+)?"
)


Pattern = tuple[str, str, str]  # kind, prefix and suffix


@dataclass(frozen=True)
class Family:
    """Labels that differ in one number, date or clock time."""

    kind: str  # "number", "date" or "time"
    prefix: str
    suffix: str
    positions: list[int]
    marks: list[str]  # the part of each label that differs

    @property
    def name(self) -> str:
        suffix = "" if self.prefix and "units" in self.attrs else self.suffix.strip("_.")
        return self.prefix + suffix or f"{self.kind}s"

    @property
    def attrs(self) -> dict[str, str]:
        """The axis's `long_name` and `units`. X1 and V1 are R's names for columns that have none."""
        unit = describe(f"axis {self.suffix.strip('_.')}").get("units")
        return describe("" if self.prefix.rstrip("_") in ("X", "x", "V") else self.prefix) | (
            {"units": unit} if unit else {}
        )

    def axis(self, decimal: str) -> NDArray[Any]:
        """Return the labels' values as float64, datetime64 or timedelta64."""
        if self.kind == "date":
            return _dates(self.marks)
        if self.kind == "time":
            return pd.to_timedelta([_seconds(mark) for mark in self.marks], unit="s").as_unit("ns").to_numpy()
        values, bad = numbers(np.array(self.marks, object), decimal)
        if bad.any():
            raise ValueError(f"the axis label {self.marks[bad.argmax()]!r} is not a number; correct it")
        return values


def families(labels: Sequence[str]) -> list[Family]:
    """Group the labels into families, largest first. A label with no digit is in none.

    Examples
    --------
    >>> spectrum, doses = families(["id", "dose1", "dose2", "ch1_850nm", "ch1_860nm", "ch1_870nm"])
    >>> spectrum.name, spectrum.axis("."), spectrum.attrs["units"], doses.positions
    ('ch1_', array([850., 860., 870.]), 'nm', [1, 2])
    """
    readings = [_readings(plain(label)) for label in labels]
    patterns = {pattern for reading in readings for pattern in reading}
    readings = [dict(_signed(*item, patterns) for item in reading.items()) for reading in readings]
    sizes = Counter(pattern for reading in readings for pattern in reading)
    members = defaultdict(list)
    for position, reading in enumerate(readings):
        if reading:
            members[max(reading, key=sizes.__getitem__)].append(position)
    found = [
        Family(*pattern, positions, [readings[position][pattern] for position in positions])
        for pattern, positions in members.items()
    ]
    return sorted(found, key=lambda family: -len(family.positions))


def monotone(values: NDArray[Any]) -> bool:
    """Tell whether the values only rise or only fall; a stray repeat is left for `require_distinct`."""
    rises, falls = np.sum(values[1:] > values[:-1]), np.sum(values[1:] < values[:-1])
    return bool(min(rises, falls) == 0 and max(rises, falls) > len(values) / 2)


def evenly_spaced(values: NDArray[np.float64]) -> bool:
    """Tell whether three or more values, in any order, are evenly spaced up to the rounding of labels."""
    steps = np.diff(np.sort(values[np.isfinite(values)]))
    return bool(len(steps) > 1 and np.ptp(steps) < 0.1 * steps.mean())


def smoothly_spaced(values: NDArray[np.float64]) -> bool:
    """Tell whether most steps are like the one before, as on a grid and unlike in sorted measurements."""
    steps = np.abs(np.diff(values))
    return bool(np.mean(np.abs(np.diff(steps)) < 0.2 * steps[1:]) > 0.7)


def counts(values: NDArray[Any]) -> bool:
    """Tell whether the values are row numbers: 0, 1, 2, ... or 1, 2, 3, ...."""
    return values.dtype.kind in "iuf" and values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))


def require_distinct(axis: NDArray[Any]) -> None:
    """Raise ValueError naming a value that the axis holds twice."""
    repeated = pd.Index(axis).duplicated()
    if repeated.any():
        raise ValueError(
            f"the axis value {show(axis[repeated][0])} is repeated; correct or remove one of them"
        )


def show(value: Any) -> str:
    """Return an axis value as a person would write it."""
    if isinstance(value, np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    if isinstance(value, np.timedelta64):
        return str(pd.Timedelta(value)).removeprefix("0 days ")
    return f"{value:.8g}" if isinstance(value, float | np.floating) else str(value)


def _readings(label: str) -> dict[Pattern, str]:
    """Map each pattern that the label could have to the part in between."""
    if label.replace(".", "", 1).isdecimal():
        return {("number", "", ""): label}
    for kind, pattern in (("date", _DATE), ("time", _TIME)):
        if match := pattern.fullmatch(label):
            return {(kind, match[1].strip(), ""): match[2]}
    label = _BIN.sub(r"\1", label[:100])  # no axis label is longer, and a paragraph has many numerals
    label = re.sub(r"^(x\d+)_(\d+)$", r"\1.\2", label)  # MATLAB's name for a column headed 850.5
    return {
        ("number", label[: match.start()].strip(), label[match.end() :].strip()): match[0]
        for match in _NUMERAL.finditer(label)
    }


def _signed(pattern: Pattern, mark: str, patterns: set[Pattern]) -> tuple[Pattern, str]:
    """Read t-1 beside t0, and R's X.1 beside X0, as a negative number."""
    kind, prefix, suffix = pattern
    if (prefix.endswith("-") or prefix == "X.") and (kind, prefix[:-1], suffix) in patterns:
        return (kind, prefix[:-1], suffix), f"-{mark}"
    return pattern, mark


def _seconds(mark: str) -> float:
    days, hours, minutes, seconds, half = re.findall(_CLOCK, mark.lower())[0]
    hours = int(hours) % 12 + 12 * (half == "pm") if half else int(hours)
    return 86400 * int(days or 0) + 3600 * hours + 60 * int(minutes) + float(seconds or 0)


def _dates(marks: list[str]) -> NDArray[Any]:
    """Read the dates day first and month first, and return the one reading that is possible."""
    written = pd.Series(marks)
    parts = written.str.extract(f"^{_DAY_AND_MONTH}").dropna()
    if parts.empty:
        orders = [False]
    else:  # dotted dates always start with the day
        orders = [True] if parts[0].astype(int).max() > 12 or parts[1].iloc[0] == "." else [True, False]
        orders = orders if parts[2].astype(int).max() <= 12 else [False]
    first, *others = (
        pd.to_datetime(written, format="mixed", dayfirst=order, utc=True, errors="coerce") for order in orders
    )
    if first.isna().any():
        raise ValueError(f"the axis label {marks[first.isna().argmax()]!r} is not a date; correct it")
    if others and not first.equals(others[0]):
        doubtful = marks[(first != others[0]).argmax()]
        raise ValueError(f"{doubtful} could start with the day or the month; write dates as YYYY-MM-DD")
    return first.dt.tz_localize(None).dt.as_unit("ns").to_numpy()
