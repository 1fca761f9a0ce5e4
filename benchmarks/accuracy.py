"""Errors with default settings: on six real tasks, on other bundled responses, and on simulated designs."""

from dataclasses import replace

import numpy as np

import fdakacz as fk
from benchmarks.harness import Ratio, report
from benchmarks.tasks import BEST_PEERS, geometric_mean, ridge, six_tasks, task
from fdakacz import theory

# The largest acceptable geometric mean and maximum of RMSE over the best peer's.
ESTIMATORS = {
    "penalized": (fk.PenalizedRegressor(), 0.95, 1.02),
    "Kaczmarz": (fk.KaczmarzRegressor(), 0.97, 1.05),
    "penalized, robust": (fk.PenalizedRegressor(loss="robust"), None, None),
    "Yuan–Cai": (fk.PenalizedRegressor(fk.Sobolev(2)), None, None),
    "textbook Kaczmarz": (fk.KaczmarzRegressor(precondition=False), None, None),
}
REPEATS = 100


def real_tasks():
    tasks = six_tasks()
    for label, (estimator, mean_target, worst_target) in ESTIMATORS.items():
        ratios = [
            Ratio(f"{label}: {name}, RMSE over {peer}'s", tasks[name].rmse(estimator), best, worst_target, "")
            for name, (best, peer) in BEST_PEERS.items()
        ]
        yield from ratios
        yield Ratio(
            f"{label}: geometric mean of six", geometric_mean(r.value for r in ratios), 1, mean_target, ""
        )


def other_responses():
    weather, dti, phonemes = map(fk.load_dataset, ("weather", "dti", "phonemes"))
    patients = dti.isel(sample=(dti.visit == 1) & (dti.case == 1))
    tasks = {
        "latitude": task(weather.temperature, weather.latitude),
        "longitude": task(weather.temperature, weather.longitude),
        "PASAT from rcst": task(patients.rcst[:, 12:], patients.pasat),
        "phoneme as 0 or 1": task(
            phonemes.log_periodogram[::4], (phonemes.phoneme[::4] == "ao").astype(float)
        ),
    }
    # Tecator holds 22 curves twice, and a copy in the training folds flatters every estimator.
    meat = fk.load_dataset("tecator")
    meat = meat.isel(sample=np.sort(np.unique(meat.absorbance, axis=0, return_index=True)[1]))
    tasks |= {
        f"tecator {name} without copies": task(meat.absorbance, meat[name]) for name in ("fat", "water")
    }
    for name, each in tasks.items():
        X, y = each.X, each.y
        errors = [ridge(X[a]).fit(X[a], y[a]).predict(X[b]) - y[b] for a, b in each.folds()]
        peer = min(each.rmse(fk.PLSRegressor()), np.sqrt(np.mean(np.concatenate(errors) ** 2)))
        yield Ratio(
            f"penalized: {name}, RMSE over PLS's or RidgeCV's",
            each.rmse(fk.PenalizedRegressor()),
            peer,
            None,
            "",
        )


def against_yuan_cai(name, design, n, target=None, repeats=REPEATS):
    samples = [design.sample(n, seed) for seed in range(repeats)]
    ours, peer = (
        np.mean([design.excess_risk(fk.PenalizedRegressor(kernel).fit(*sample).slope_) for sample in samples])
        for kernel in (None, fk.Sobolev(2))
    )
    return Ratio(f"{name}, n = {n}: excess risk over Yuan–Cai's", ours, peer, target, "")


def simulations():
    smooth = [
        against_yuan_cai(f"Hall–Horowitz ν = {nu}", theory.hall_horowitz(nu), n, 1.25)
        for nu in (1.1, 2, 4)
        for n in (50, 200)
    ]
    yield from smooth
    yield Ratio("Hall–Horowitz: geometric mean of six", geometric_mean(r.value for r in smooth), 1, 1.1, "")
    yield against_yuan_cai("two bumps", theory.bump(), 200, 0.65)
    noisy = theory.hall_horowitz(1.1, curve_noise=0.2)
    t = noisy.grid
    designs = {
        "misaligned": theory.misaligned(),
        "noisy curves": noisy,
        "step": replace(noisy, slope=3.0 * (np.abs(t - 0.5) < 0.1)),
        "wave": replace(noisy, slope=3 * np.sin(8 * np.pi * t)),
        "three spikes": replace(noisy, slope=40.0 * np.isin(np.arange(101), (20, 45, 90))),
    }
    for name, design in designs.items():
        for n in (20, 200, 5000):
            yield against_yuan_cai(name, design, n, repeats=REPEATS // (5 if n > 200 else 1))


def measure():
    yield from real_tasks()
    yield from other_responses()
    yield from simulations()


if __name__ == "__main__":
    report(measure())
