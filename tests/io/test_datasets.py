import numpy as np
import pytest

from fdakacz.io.datasets import DATASETS, load_dataset


@pytest.mark.parametrize("name", DATASETS)
def test_every_data_set_is_labelled_and_credited(name):
    data = load_dataset(name)
    assert data.indexes["sample"].is_unique
    assert all(data.attrs[key] for key in ("source", "license", "credit"))
    for variable in data.values():
        assert variable.dims[0] == "sample"
        assert variable.attrs["long_name"]
        for axis in variable.dims[1:]:
            assert data[axis].attrs["long_name"]
            assert np.all(np.diff(data[axis]) > 0)


@pytest.mark.parametrize(
    ("name", "variable", "shape", "first"),
    [
        ("tecator", "absorbance", (215, 100), 2.61776),
        ("tecator", "fat", (215,), 22.5),
        ("gasoline", "absorbance", (60, 401), -0.050193),
        ("weather", "temperature", (35, 365), -3.6),
        ("weather", "log_precipitation", (35,), 3.170496),
        ("dti", "rcst", (382, 55), 0.257),
        ("phonemes", "log_periodogram", (800, 150), 12.9),
    ],
)
def test_values_are_those_that_r_prints(name, variable, shape, first):
    values = load_dataset(name)[variable].values
    assert values.shape == shape
    assert values.flat[0] == pytest.approx(first, rel=5e-3)


def test_dti_keeps_its_missing_values():
    scans = load_dataset("dti")
    assert scans.rcst.isnull().any()
    assert (scans.pasat.isnull() == (scans.case == 0)).all()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'meat'.*tecator, gasoline"):
        load_dataset("meat")
