"""What a column's name says: an identifier, an axis, a unit."""

import re
from collections.abc import Container

from fdakacz.io.cells import plain

UNITS = {"nm", "μm", "um", "mm", "cm", "cm-1", "1/cm", "hz", "khz", "ppm", "ev", "ms", "sec", "min", "°c"}
SHORT_UNITS = {"s", "h", "m", "d", "k"}  # only after a number or a name: S1 is a sample

_SPECTRAL = r"wave\D*|wl|wn|lambda|λ|wellenl\D*|longueur\D*|(raman )?shift|freq(uency)?|nm|cm 1|1 cm|ppm|m z"
_ORDERED = (
    r"t|(?-i:x)|time\D*|date\D*|(day|hour|minute|second|week|month|year)s?|h|hr|age|zeit|datum|depth|position|distance"
    r"|angle|energy|temperature|channel|band|pixel|argvals?|axis|grid"
)
_SAMPLE = r"sample|subject|specimen|patient|participant|curve|spectrum|scan|station|probe|file"
_IDENTIFIER = rf"(.* )?id|id .*|ids|identifier|names?|rownames|({_SAMPLE})s? ?(id|name|no|nr|number|code)?"


def _is(pattern: str, name: str) -> bool:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", describe(name).get("long_name", name)))
    return bool(re.fullmatch(pattern, words.strip(), re.IGNORECASE))


def names_identifier(name: str) -> bool:
    """Tell whether the name is like "id", "SampleName" or "subject"."""
    return not re.search(r"\d", name) and _is(_IDENTIFIER, name)


def names_samples(prefix: str) -> bool:
    """Tell whether numbered labels with this prefix, such as S1 and S2, are samples."""
    return _is(rf"s|id|rep|run|{_SAMPLE}", prefix)


def names_spectral_axis(name: str) -> bool:
    """Tell whether the name is like "wavelength": unlike a date or an age, it never describes a sample."""
    return _is(_SPECTRAL, name)


def names_axis(name: str) -> bool:
    """Tell whether the name is like "wavelength", "time" or "depth"."""
    return _is(f"{_SPECTRAL}|{_ORDERED}", name)


def describe(name: str) -> dict[str, str]:
    """Return the `long_name` and `units` that a name gives.

    Examples
    --------
    >>> describe("Wavelength (nm)"), describe("time_s"), describe("nm")
    ({'long_name': 'Wavelength', 'units': 'nm'}, {'long_name': 'time', 'units': 's'}, {'units': 'nm'})
    """
    name, units = name.strip(" _.-"), ""
    bracketed = re.fullmatch(r"(.*?)[(\[]([^()\[\]]+)[)\]]", name)
    joined = re.fullmatch(r"(.+)[ _./](.+)", name)
    if plain(name).lower() in UNITS:
        name, units = "", name
    elif bracketed:
        name, units = bracketed.groups()
    elif joined and plain(joined[2]).lower() in UNITS | SHORT_UNITS:
        name, units = joined.groups()
    return {key: value for key, value in {"long_name": name.strip(" _./"), "units": units}.items() if value}


def unused(name: str, taken: Container[object]) -> str:
    """Return the name, or name_2, name_3 and so on if it is taken."""
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate
