"""Values between the observed points: filled gaps, and curves moved to another grid."""

from collections.abc import Sequence

import numpy as np

from fdakacz.curves.grid import Axis, Grid

# The widest stretch without a value that is filled, as a share of the domain. Beyond a third, a curve is
# more guess than measurement.
WIDEST_GAP = 1 / 3


class GapWarning(UserWarning):
    """Missing points were filled by interpolation."""


def interpolate(points: np.ndarray, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return curves of shape (n, len(points)) at the targets.

    Slopes of spectra amplify small errors, so smooth curves get a cubic spline. Noisy ones, on which a
    spline would swing, get straight lines. Beyond its ends a smooth curve continues for one step, and
    from there on, like a noisy one, it stays level.
    """
    inside = np.clip(targets, points[0], points[-1])
    right = np.clip(np.searchsorted(points, inside), 1, len(points) - 1)
    share = (inside - points[right - 1]) / (points[right] - points[right - 1])
    result = (1 - share) * values[:, right - 1] + share * values[:, right]
    smooth = _is_smooth(points, values)
    if smooth.any():
        from scipy.interpolate import CubicSpline

        reach = np.clip(targets, 2 * points[0] - points[1], 2 * points[-1] - points[-2])
        result[smooth] = CubicSpline(points, values[smooth], axis=1)(reach)
    return result


def _is_smooth(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether a cubic through each point's four neighbours predicts it far better than a line through two."""
    if len(points) < 5:
        return np.zeros(len(values), dtype=bool)
    differences = [values]
    for order in range(1, 5):
        differences.append(np.diff(differences[-1]) / (points[order:] - points[:-order]))
    far_left, left, middle, right, far_right = (points[k : len(points) - 4 + k] for k in range(5))
    near = (middle - left) * (right - middle)
    line = differences[2][:, 1:-1] * near
    cubic = differences[4] * near * (middle - far_left) * (far_right - middle)
    return 2 * np.linalg.norm(cubic, axis=1) < np.linalg.norm(line, axis=1)


def widest_gap(points: np.ndarray, axis: Axis) -> tuple[float, float, float]:
    """Return the widest stretch of the axis without one of the points: its share, its start and its end."""
    first, last = axis.points[[0, -1]]
    edges = np.concatenate([[-np.inf], points, [np.inf]])
    # A stretch with no point of the axis inside it is the grid's own spacing, not a gap.
    skips = np.searchsorted(axis.points, edges[1:]) > np.searchsorted(axis.points, edges[:-1], side="right")
    edges = np.clip(edges, first, last)
    widths = np.diff(edges) * skips
    return widths.max() / (last - first), edges[widths.argmax()], edges[widths.argmax() + 1]


def bridge(
    points: np.ndarray, values: np.ndarray, axis: Axis, name: object, limit: float = WIDEST_GAP
) -> np.ndarray:
    """Return curves that share some increasing ``points`` on the whole axis, or refuse, naming one."""
    share, start, end = widest_gap(points, axis)
    if len(points) < 2 or share > limit:
        raise ValueError(
            f"curve {name} has no value (NaN) between {axis.spell(start)} and {axis.spell(end)}, but gaps "
            f"are filled only up to {limit:.0%} of the domain, from two or more points; drop that curve"
        )
    return interpolate(points, values, axis.points)


def fill(values: np.ndarray, grid: Grid, names: Sequence[object] | np.ndarray) -> np.ndarray:
    """Return a copy of the curves, of shape (n, grid.size), with each NaN interpolated."""
    filled, missing = values.copy(), np.isnan(values)
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(missing.any(axis=1)).tolist():
        patterns.setdefault(missing[row].tobytes(), []).append(row)
    for rows in patterns.values():
        seen, name = ~missing[rows[0]], names[rows[0]]
        if len(grid.axes) == 1:
            axis = grid.axes[0]
            guess = bridge(axis.points[seen], values[rows][:, seen], axis, name)
        else:
            guess = values[rows][:, _nearest_pixels(seen, grid, name)]
        filled[rows] = np.where(seen, values[rows], guess)
    return filled


def _nearest_pixels(seen: np.ndarray, grid: Grid, name: object) -> np.ndarray:
    from scipy.ndimage import distance_transform_edt

    if seen.mean() < 1 - WIDEST_GAP:
        raise ValueError(
            f"image {name} lacks (NaN) {1 - seen.mean():.0%} of its pixels, but at most {WIDEST_GAP:.0%} are "
            "filled; drop it, or put zeros in a region that every image lacks"
        )
    nearest = distance_transform_edt(~seen.reshape(grid.shape), return_distances=False, return_indices=True)
    return np.ravel_multi_index(tuple(nearest), grid.shape).ravel()


def require_cover(given: Grid, wanted: Grid) -> None:
    """Raise unless curves on one grid reach both ends of another, to within half a step."""
    if len(given.axes) != len(wanted.axes):
        raise ValueError(
            f"X has {len(given.axes)} axes beside its rows, but the model has {len(wanted.axes)}"
        )
    for have, want in zip(given.axes, wanted.axes, strict=True):
        steps = np.diff(have.points)
        starts, ends = have.points[0] - steps[0] / 2, have.points[-1] + steps[-1] / 2
        if have.kind != want.kind or starts > want.points[0] or ends < want.points[-1]:
            raise ValueError(
                f"the curves run from {have.extent}{have.units and ' '}{have.units} but must cover "
                f"{want.extent}{want.units and ' '}{want.units}; "
                "pass curves over that whole range, in the same units, or fit on the range that they share"
            )


def regrid(values: np.ndarray, given: Grid, wanted: Grid) -> np.ndarray:
    """Return complete curves of shape (n, given.size) on another grid."""
    values = values.reshape(-1, *given.shape)
    for position, (have, want) in enumerate(zip(given.axes, wanted.axes, strict=True), start=1):
        lines = np.moveaxis(values, position, -1)
        moved = interpolate(have.points, lines.reshape(-1, len(have)), want.points)
        values = np.moveaxis(moved.reshape(*lines.shape[:-1], -1), -1, position)
    return values.reshape(-1, wanted.size)
