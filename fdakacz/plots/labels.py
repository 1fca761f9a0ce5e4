"""Users' names and units as the text of a figure."""

from fdakacz.curves.grid import Axis


def literal(text: object) -> str:
    """Return text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def label(name: object, units: str = "") -> str:
    """Return a quantity's name, followed by its units."""
    return literal(f"{name} [{units}]" if units else name)


def axis_label(axis: Axis) -> str:
    return label(axis.long_name or axis.name, "h" if axis.kind == "time" else axis.units)
