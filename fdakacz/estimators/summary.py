"""The account of a fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fdakacz.curves.terms import Layout
from fdakacz.fitting.deferred import now
from fdakacz.fitting.regression import Fit
from fdakacz.fitting.significance import p_value

if TYPE_CHECKING:
    import pandas as pd

_LISTED_OUTLIERS, _LISTED_KERNELS = 10, 4


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What a fit found for one response. It prints as a short report.

    Attributes
    ----------
    samples : float
        The number of independent units: copies and replicate scans count once.
    edf : float
        The effective degrees of freedom, the intercept's included.
    noise, group_deviation : float
        The standard deviations of ε and of the groups' random intercept.
    kernels : dict
        The weight of each kernel.
    penalty : float
        λ, for the heaviest kernel.
    p_values : dict
        For each curve, the p-value of β = 0. The smallest possible is 0.0001.
    coefficients : pandas.DataFrame
        The intercept and covariates, with standard errors, 95% intervals and p-values.
    outliers : list
        The identifiers of outlying samples, the farthest first.
    """

    estimator: str
    response: str
    units: str
    curves: dict[str, str]
    samples: float
    filled: int
    intercept: float
    edf: float
    noise: float
    group_deviation: float
    kernels: dict[str, float]
    penalty: float
    criterion: str
    stopped: str
    p_values: dict[str, float]
    coefficients: "pd.DataFrame"
    outliers: list[Any]
    downweighted: int

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as plain numbers, text, lists and dictionaries."""
        table = self.coefficients.astype(object).where(self.coefficients.notna(), None)
        return vars(self) | {
            "coefficients": table.to_dict("index"),
            "outliers": list(map(str, self.outliers)),
        }

    def __repr__(self) -> str:
        weights = [f"{name} {weight:.0%}" for name, weight in self.kernels.items() if weight >= 0.005]
        weights[_LISTED_KERNELS:] = ["others"][: len(weights[_LISTED_KERNELS:])]
        outliers = ", ".join(map(str, self.outliers[:_LISTED_OUTLIERS])) or "none"
        if len(self.outliers) > _LISTED_OUTLIERS:
            outliers += f" and {len(self.outliers) - _LISTED_OUTLIERS} more"
        lines = [
            *(
                (name, f"{grid}; β = 0 has p = {self.p_values[name]:.2g}")
                for name, grid in self.curves.items()
            ),
            ("filled points", f"{self.filled}" if self.filled else ""),
            ("noise level", f"{self.noise:.4g} {self.units}"),
            ("between groups", f"{self.group_deviation:.4g} {self.units}" if self.group_deviation else ""),
            ("degrees of freedom", f"{self.edf:.1f}"),
            ("kernel", ", ".join(weights) if len(self.kernels) > 1 else next(iter(self.kernels))),
            ("penalty", f"{self.penalty:.3g} ({self.criterion})"),
            ("solver stopped", self.stopped),
            (
                "outliers",
                outliers + (f" ({self.downweighted} given less weight)" if self.downweighted else ""),
            ),
        ]
        width = max(len(label) for label, _ in lines)
        head = f"{self.estimator} for {self.response}, from {self.samples:,.0f} distinct samples"
        body = [f"  {label:{width}}  {text}".rstrip() for label, text in lines if text]
        return "\n".join([head, *body, "", self.coefficients.to_string(float_format="{:.4g}".format)])


def summarize(estimator: str, fit: Fit, layout: Layout, response: str, units: str, filled: int) -> Summary:
    """Return the account of one response's fit."""
    posterior, diagnostics = fit.posterior, now(fit.diagnostics)
    outliers, downweighted = [], 0
    if diagnostics is not None:
        order = np.argsort(-np.abs(diagnostics.studentized))
        outliers = list(dict.fromkeys(diagnostics.ids[order[diagnostics.outlier[order]]].tolist()))
        downweighted = int(np.count_nonzero(diagnostics.trust < 1))
    return Summary(
        estimator=estimator,
        response=response,
        units=units,
        curves={
            term.name: " × ".join(
                f"{len(axis)} points, {axis.extent} {axis.units}".rstrip() for axis in term.grid.axes
            )
            for term in layout.terms
        },
        samples=float(posterior.data.count),
        filled=filled,
        intercept=posterior.intercept,
        edf=posterior.edf,
        noise=float(np.sqrt(posterior.noise_variance)),
        group_deviation=float(np.sqrt(fit.group_variance)),
        kernels={part.name: part.weight for part in posterior.components},
        penalty=float(fit.criterion.chosen),
        criterion="fixed" if fit.criterion.fixed else fit.criterion.name.upper(),
        stopped=fit.solution.reason,
        p_values={term.name: p_value(posterior, layout, k) for k, term in enumerate(layout.terms)},
        coefficients=_coefficient_table(fit, layout),
        outliers=outliers,
        downweighted=downweighted,
    )


def _coefficient_table(fit: Fit, layout: Layout) -> "pd.DataFrame":
    import pandas as pd
    from scipy.special import stdtr, stdtrit

    posterior, names = fit.posterior, ["intercept", *layout.covariate_columns]
    contrasts = np.eye(len(names), 1 + layout.width)
    contrasts[0, 1:] = -posterior.data.centre
    estimates = np.append(posterior.intercept, posterior.coefficients[1 : len(names)])
    errors = np.sqrt(posterior.variance(contrasts))
    errors[errors == 0] = np.nan  # a covariate that does not vary
    half = stdtrit(posterior.residual_dof, 0.975) * errors
    columns = {
        "estimate": estimates,
        "std error": errors,
        "2.5%": estimates - half,
        "97.5%": estimates + half,
    }
    return pd.DataFrame(
        columns | {"p": 2 * stdtr(posterior.residual_dof, -np.abs(estimates / errors))}, names
    )
