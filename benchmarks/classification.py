"""FunctionalClassifier against its peers on the phonemes, and what ``reduction=`` saves."""

import time
import warnings
from functools import partial

import numpy as np
from skfda import FDataGrid
from skfda.exploratory.stats.covariance import EmpiricalCovariance
from skfda.ml import classification as peers
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fdakacz as fk
from benchmarks.harness import Ratio, report, seconds


def cross_validate(model, X, y):
    """Return the error rate, and the mean time to fit and predict, over two repeats of five folds."""
    model.fit(X[::8], y[::8])  # to warm up
    folds = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(y, y))
    start = time.perf_counter()
    errors = [np.mean(model.fit(X[train], y[train]).predict(X[test]) != y[test]) for train, test in folds]
    return np.mean(errors), (time.perf_counter() - start) / len(folds)


def phonemes():
    data = fk.load_dataset("phonemes")
    X, y = data.log_periodogram.values, (data.phoneme.values == "ao").astype(int)
    curves = FDataGrid(X, data.frequency.values)
    # Its default solver takes many times longer on these correlated columns, and fails to converge.
    logistic = partial(LogisticRegressionCV, solver="newton-cholesky")
    linear = {
        "LogisticRegressionCV": logistic(),
        "standardized LogisticRegressionCV": make_pipeline(
            StandardScaler(), logistic(scoring="neg_log_loss")
        ),
    }
    # scikit-fda's depth classifiers fail with recent releases of scikit-learn.
    functional = {
        "nearest neighbours": GridSearchCV(peers.KNeighborsClassifier(), {"n_neighbors": [5, 11, 21, 41]}),
        "nearest centroid": peers.NearestCentroid(),
        "logistic regression": peers.LogisticRegression(max_features=5, max_iter=1000),
        "quadratic discriminant": GridSearchCV(
            peers.QuadraticDiscriminantAnalysis(EmpiricalCovariance()), {"regularizer": [1, 4, 16, 64]}
        ),
    }
    results = {name: cross_validate(model, X, y) for name, model in linear.items()}
    others = {f"scikit-fda's {name}": cross_validate(model, curves, y) for name, model in functional.items()}
    best = min(others, key=others.get)
    error, cost = cross_validate(fk.FunctionalClassifier(), X, y)
    for name, (peer_error, peer_cost) in (results | others).items():
        judged = name in results or name == best
        yield Ratio(f"phonemes: error, against {name}", error, peer_error, 1 if judged else None, unit="")
        yield Ratio(f"phonemes: time, against {name}", cost, peer_cost, 0.5 if judged else None)


def reductions():
    generator, t, orders = np.random.default_rng(0), np.linspace(0, 1, 10_000), np.arange(1, 201)
    curves = generator.normal(size=(1000, len(orders))) / orders @ np.cos(np.pi * np.outer(orders, t))
    curves += 0.05 * generator.normal(size=curves.shape)
    signal = curves @ np.exp(-(((t - 0.3) / 0.03) ** 2))
    y = signal / signal.std() + 0.3 * generator.normal(size=len(curves))
    for Model, target in [(fk.PenalizedRegressor, y), (fk.FunctionalClassifier, y > 0)]:
        for count, kernel in [(400, None), (1000, None), (1000, fk.Sobolev(1))]:
            fits = (Model(kernel, reduction=reduction).fit for reduction in (64, None))
            times = [seconds(partial(fit, curves[:count], target[:count])) for fit in fits]
            case = f"{Model.__name__}, {count} × 10,000, {kernel or 'learnt kernel'}"
            yield Ratio(f"{case}: reduction=64 against none", *times)


def measure():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        yield from phonemes()
    yield from reductions()


if __name__ == "__main__":
    report(measure())
