"""Six regression tasks on the bundled data, their folds, and the peers to beat on them."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV

import fdakacz as fk

# The least RMSE on these folds of PLS, RidgeCV, refund's pfr (0.1.37; default, and k = 40 with REML) and
# fdars' principal component regression, and which of them reached it.
BEST_PEERS = {
    "tecator fat": (2.4905, "PLS"),
    "tecator water": (2.4728, "PLS"),
    "tecator protein": (0.6623, "RidgeCV"),
    "gasoline": (0.2130, "pfr"),
    "weather": (0.1821, "pfr"),
    "dti": (12.5329, "PLS"),
}


@dataclass(frozen=True)
class Task:
    X: np.ndarray
    y: np.ndarray
    grid: np.ndarray

    def folds(self, repeats=4):
        """Yield the training and test masks of five folds, repeated."""
        generator = np.random.default_rng(2027)
        for labels in [generator.permutation(len(self.y)) % 5 for _ in range(repeats)]:
            for fold in range(5):
                yield labels != fold, labels == fold

    def rmse(self, estimator):
        """Return the RMSE of all the held-out predictions."""
        estimator.set_params(grid=self.grid)
        errors = [estimator.fit(self.X[a], self.y[a]).predict(self.X[b]) - self.y[b] for a, b in self.folds()]
        return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def task(curves, response):
    return Task(curves.values, response.values, curves[curves.dims[1]].values)


def six_tasks():
    meat, gasoline, weather, dti = map(fk.load_dataset, ("tecator", "gasoline", "weather", "dti"))
    patients = dti.isel(sample=(dti.visit == 1) & (dti.case == 1) & dti.cca.notnull().all("cca_position"))
    return {f"tecator {name}": task(meat.absorbance, meat[name]) for name in ("fat", "water", "protein")} | {
        "gasoline": task(gasoline.absorbance, gasoline.octane),
        "weather": task(weather.temperature, weather.log_precipitation),
        "dti": task(patients.cca, patients.pasat),
    }


def ridge(X, penalties=80, **options):
    """Return RidgeCV with penalties that span what matters for these curves, whatever their units."""
    return RidgeCV((X.var(axis=0).sum() * len(X) or 1) * np.logspace(-13, 2, penalties), **options)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))
