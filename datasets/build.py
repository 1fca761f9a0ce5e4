"""Make the bundled data sets from their R packages: `python datasets/build.py [path of Rscript]`.

Needs R with modeldata, pls, fda, refund and fds. Each data set becomes one `.npz` archive: an array per
variable, and under "header" a JSON text with the dimensions and attributes.
"""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

RSCRIPT = sys.argv[1] if len(sys.argv) > 1 else "Rscript"


def from_r(expression):
    """Return the value of an R expression as a DataFrame."""
    code = f"write.csv({expression}, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.check_output([RSCRIPT, "-e", code])))


def variable(dims, values, long_name, units=None):
    values = np.asarray(values)
    values = values.astype(str) if values.dtype == object else np.ascontiguousarray(values)
    return xr.Variable(dims, values, {"long_name": long_name} | ({"units": units} if units else {}))


def dataset(samples, axes, variables, **attrs):
    coords = {"sample": np.array([str(sample) for sample in samples])}
    coords |= {name: variable(name, *axis) for name, axis in axes.items()}
    return xr.Dataset(variables, coords, attrs)


def tecator():
    meats = from_r("modeldata::meats")
    return dataset(
        meats.index + 1,
        {"wavelength": (np.linspace(850, 1050, 100), "wavelength", "nm")},
        {"absorbance": variable(("sample", "wavelength"), meats.filter(like="x_"), "absorbance")}
        | {name: variable("sample", meats[name], name, "%") for name in ("fat", "water", "protein")},
        title="Near-infrared spectra of chopped meat",
        source="modeldata::meats (R)",
        license="MIT",
        credit="Recorded on a Tecator Infratec Food and Feed Analyzer by Tecator AB.",
    )


def gasoline():
    table = from_r("pls::gasoline")
    spectra = table.filter(like="NIR")
    return dataset(
        table.index + 1,
        {"wavelength": (np.arange(900.0, 1701, 2), "wavelength", "nm")},
        {
            "absorbance": variable(("sample", "wavelength"), spectra, "log(1/R)"),
            "octane": variable("sample", table.octane, "octane number"),
        },
        title="Near-infrared spectra of gasoline",
        source="pls::gasoline (R)",
        license="GPL-2.0-only",
        credit="J. H. Kalivas (1997), Chemometrics and Intelligent Laboratory Systems 37, 255-259.",
    )


def weather():
    table = from_r(
        "with(fda::CanadianWeather, data.frame(place, region, coordinates,"
        " total = colSums(dailyAv[, , 'Precipitation.mm']), daily = t(dailyAv[, , 'Temperature.C'])))"
    )
    return dataset(
        table.place,
        {"day": (np.arange(365) + 0.5, "day of the year", "days")},
        {
            "temperature": variable(("sample", "day"), table.filter(like="daily"), "temperature", "°C"),
            "log_precipitation": variable(
                "sample", np.log10(table.total), "yearly precipitation", "log10 mm"
            ),
            "latitude": variable("sample", table["N.latitude"], "latitude", "degrees_north"),
            "longitude": variable("sample", -table["W.longitude"], "longitude", "degrees_east"),
            "region": variable("sample", table.region, "climate region"),
        },
        title="Daily temperature at Canadian weather stations, averaged over 1960 to 1994",
        source="fda::CanadianWeather (R)",
        license="GPL-2.0-or-later",
        credit="J. O. Ramsay and B. W. Silverman (2005), Functional Data Analysis, 2nd edition, Springer.",
    )


def dti():
    table = from_r("refund::DTI")
    tracts = {"cca": "corpus callosum", "rcst": "right corticospinal tract"}
    profiles = {name: table.filter(like=name) for name in tracts}
    return dataset(
        table.ID.astype(str) + "_" + table.visit.astype(str),
        {
            f"{name}_position": (np.arange(1.0, profiles[name].shape[1] + 1), f"position along the {tract}")
            for name, tract in tracts.items()
        },
        {
            name: variable(("sample", f"{name}_position"), profiles[name], f"fractional anisotropy, {tract}")
            for name, tract in tracts.items()
        }
        | {
            "pasat": variable("sample", table.pasat, "PASAT score"),
            "sex": variable("sample", table.sex, "sex"),
            "case": variable("sample", table.case, "multiple sclerosis (1) or control (0)"),
            "subject": variable("sample", table.ID, "subject"),
            "visit": variable("sample", table.visit, "visit"),
        },
        title="Diffusion tensor imaging: tract profiles in multiple sclerosis",
        source="refund::DTI (R)",
        license="GPL-2.0-or-later",
        credit="The MRI/DTI data were collected at Johns Hopkins University "
        "and the Kennedy-Krieger Institute.",
    )


def phonemes():
    sounds = {name: from_r(f"t(fds::{name}$y)") for name in ("aa", "ao")}
    table = pd.concat(sounds)
    return dataset(
        (f"{name}_{row + 1}" for name, row in table.index),
        {"frequency": (np.arange(1.0, table.shape[1] + 1), "frequency index")},
        {
            "log_periodogram": variable(("sample", "frequency"), table, "log-periodogram"),
            "phoneme": variable("sample", table.index.get_level_values(0), "phoneme"),
        },
        title="Log-periodograms of the spoken vowels aa and ao",
        source="fds::aa and fds::ao (R)",
        license="GPL-2.0-or-later",
        credit="F. Ferraty and P. Vieu (2006), Nonparametric Functional Data Analysis, Springer; "
        "T. Hastie, R. Tibshirani and J. Friedman (2009), The Elements of Statistical Learning, Springer.",
    )


if __name__ == "__main__":
    for make in (tecator, gasoline, weather, dti, phonemes):
        data = make()
        header = {
            "attrs": data.attrs,
            "variables": {name: [each.dims, each.attrs] for name, each in data.variables.items()},
        }
        arrays = {name: each.values for name, each in data.variables.items()}
        path = Path(__file__).parent / "fdakacz_datasets" / f"{make.__name__}.npz"
        np.savez_compressed(path, allow_pickle=False, header=json.dumps(header), **arrays)
