"""The data sets that ship with the package."""

import json
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

DATASETS = ("tecator", "gasoline", "weather", "dti", "phonemes")


def load_dataset(name: str) -> "xr.Dataset":
    """Return a bundled data set.

    Parameters
    ----------
    name : {"tecator", "gasoline", "weather", "dti", "phonemes"}

    Returns
    -------
    xarray.Dataset
        Curves of shape (sample, axis) beside variables of shape (sample,). Each data set has its own
        licence: see the attributes ``source``, ``license`` and ``credit``.

    Examples
    --------
    >>> meat = load_dataset("tecator")
    >>> list(meat), meat.absorbance.shape
    (['absorbance', 'fat', 'water', 'protein'], (215, 100))
    """
    # Imported here so that the command line can list DATASETS in its help without waiting for them.
    import numpy as np
    import xarray as xr

    if name not in DATASETS:
        raise ValueError(f"there is no data set {name!r}; choose one of {', '.join(DATASETS)}")
    with (files("fdakacz_datasets") / f"{name}.npz").open("rb") as file, np.load(file) as archive:
        header = json.loads(archive["header"].item())
        variables = {key: (dims, archive[key], attrs) for key, (dims, attrs) in header["variables"].items()}
    return xr.Dataset(variables, attrs=header["attrs"])
