"""The outcome of a comparison, and its table of errors."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from fdakacz.rkhs.slope import Slope

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Cross-validated errors. It prints as a table.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per estimator, best first: the RMSE or error rate with its standard error; the paired
        difference from the best with its own; bias, R² and RPD; and the median time of one fit.
    predictions : pandas.DataFrame
        Each sample's held-out prediction by each estimator, beside ``observed`` and its ``fold``.
    models : dict
        Each estimator, fitted to all the samples.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    models: dict[str, Any] = field(repr=False)
    description: str = ""
    units: str = ""

    def __repr__(self) -> str:
        formats = dict.fromkeys(self.table, "{:.3g}".format) | {self.table.columns[0]: "{:.4g}".format}
        return f"{self.description}\n{self.table.rename_axis(None).to_string(formatters=formats)}"

    def to_xarray(self) -> "xr.Dataset":
        """Return the table along ``estimator``, and the held-out predictions along ``sample`` too."""
        held_out = self.predictions
        return self.table.to_xarray().assign(
            prediction=(("estimator", "sample"), held_out[list(self.table.index)].to_numpy().T),
            observed=("sample", held_out["observed"].to_numpy()),
            fold=("sample", held_out["fold"].to_numpy()),
            sample=held_out.index.to_numpy(),
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw each estimator's slope beside its error, or on a given ``ax`` the errors alone."""
        from fdakacz.plots.comparison import plot_comparison

        slopes = {name: _slopes(model) for name, model in self.models.items()}
        return plot_comparison(self.table, slopes, self.units, ax)


def error_table(predictions: pd.DataFrame, units: np.ndarray, classify: bool) -> pd.DataFrame:
    """Return the table of errors. A unit's losses are summed first, since they are not independent."""
    observed, predicted = predictions["observed"], predictions.drop(columns=["observed", "fold"])
    errors = predicted.ne(observed, axis=0).astype(float) if classify else predicted.sub(observed, axis=0)
    losses = errors**2
    score = losses.mean() if classify else np.sqrt(losses.mean())
    # Each unit's share of the score's sampling error, by the delta method.
    influence = (losses - losses.mean()).groupby(units).sum() / len(losses)
    influence = influence if classify else influence / (2 * score.where(score > 0, 1))
    correction = np.sqrt(len(influence) / max(len(influence) - 1, 1))
    best = score.idxmin()
    table = {
        "error rate" if classify else "RMSE": score,
        "s.e.": correction * np.sqrt((influence**2).sum()),
        "vs best": score - score[best],
        "paired s.e.": correction * np.sqrt((influence.sub(influence[best], axis=0) ** 2).sum()),
    }
    if not classify:
        table |= {
            "bias": errors.mean(),
            "R²": 1 - score**2 / observed.var(ddof=0),
            "RPD": observed.std() / score,
        }
    return pd.DataFrame(table).loc[score.sort_values(kind="stable").index].rename_axis("estimator")


def _slopes(model: Any) -> list[Slope]:
    model = getattr(model, "best_estimator_", model)
    last = model[-1] if isinstance(model, Pipeline) else model
    return [
        slope if isinstance(slope, Slope) else slope[0] for slope in getattr(last, "slopes_", {}).values()
    ]
