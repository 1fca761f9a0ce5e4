"""Workbooks and array files."""

import datetime
import tracemalloc

import numpy as np
import openpyxl
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from scipy.io import savemat

from fdakacz.io.reader import read_curves

T = np.arange(850.0, 930, 10)
X = np.random.default_rng(0).normal(3, 1, (6, 8)).round(4)
FAT = np.array([22.5, 40.1, 8.4, 5.9, 25.0, 42.7])
IDS = ["007", "8", "9", "a", "b", "c"]
ROWS = [["id", "fat", *T], *([name, fat, *curve] for name, fat, curve in zip(IDS, FAT, X, strict=True))]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def assert_is_the_table(data):
    assert list(data["sample"].values) == IDS
    assert_array_equal(data.t, T)
    assert_array_equal(data.curves, X)
    assert_array_equal(data.fat, FAT)


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"data": [[8 if cell == "8" else cell for cell in row] for row in ROWS]},
        {"data": [[str(cell).replace(".", ",") for cell in row] for row in ROWS]},
        {"notes": [["Measured in", 2024]], "empty": [], "data": ROWS},
        {"data": [["Meat"], [], *([None, *row] for row in ROWS), [None, "Total", 1, *X.sum(axis=0)]]},
    ],
    ids=["plain", "a number as identifier", "numbers as text", "notes", "title, offset and totals"],
)
def test_a_workbook_is_read(tmp_path, sheets):
    assert_is_the_table(read_curves(workbook(tmp_path, **sheets)))


def test_two_sheets_of_curves_need_a_choice(tmp_path):
    path = workbook(tmp_path, calibration=ROWS, validation=ROWS[:2])
    with pytest.raises(ValueError, match=r'calibration, validation.*`sheet="calibration"`'):
        read_curves(path)
    assert read_curves(path, sheet="validation").sizes["sample"] == 1
    with pytest.raises(ValueError, match=r'`sheet="test"`.*calibration, validation'):
        read_curves(path, sheet="test")


def test_responses_can_be_on_another_sheet(tmp_path):
    spectra = [row[:1] + row[2:] for row in ROWS]
    path = workbook(tmp_path, lab=[row[:2] for row in (ROWS[0], *ROWS[:0:-1])], spectra=spectra)
    assert_is_the_table(read_curves(path, responses=path))


@pytest.mark.parametrize(
    ("labels", "first"),
    [
        ([datetime.date(2024, 1, day) for day in range(1, 9)], np.datetime64("2024-01-01")),
        ([datetime.time(hour, 30) for hour in range(8)], np.timedelta64(30, "m")),
    ],
)
def test_date_and_time_cells_make_an_axis(tmp_path, labels, first):
    data = read_curves(workbook(tmp_path, data=[["id", "fat", *labels], *ROWS[1:]]))
    assert data.t.values[0] == first
    assert_array_equal(data.curves, X)


MATLAB = {"X": X, "wl": T, "fat": FAT, "ids": np.array(IDS, object), "note": "minced"}


@pytest.mark.parametrize(
    "variables",
    [MATLAB, MATLAB | {"X": X.T, "ids": IDS}, {"meat": MATLAB}],
    ids=["rows", "columns", "structure"],
)
def test_a_mat_file_is_read(tmp_path, variables):
    savemat(tmp_path / "meat.mat", variables)
    assert_is_the_table(read_curves(tmp_path / "meat.mat"))


def test_a_matrix_of_responses_becomes_variables(tmp_path):
    savemat(tmp_path / "meat.mat", {"X": X.T, "Y": np.c_[FAT, -FAT]})
    data = read_curves(tmp_path / "meat.mat")
    assert_array_equal(data.curves, X)
    assert_array_equal(data.Y_2, -FAT)


def test_a_mat_file_can_hold_one_curve(tmp_path):
    savemat(tmp_path / "meat.mat", {"X": X[:1], "wl": T})
    assert_array_equal(read_curves(tmp_path / "meat.mat").curves, X[:1])


@pytest.mark.parametrize(
    ("variables", "option"),
    [(MATLAB | {"Z": -X}, {"curves": "X"}), ({"X": X[:, :6].T, "fat": FAT}, {"layout": "transposed"})],
)
def test_an_ambiguous_mat_file_names_the_option(tmp_path, variables, option):
    savemat(tmp_path / "meat.mat", variables)
    with pytest.raises(ValueError, match=f"`{next(iter(option))}="):
        read_curves(tmp_path / "meat.mat")
    assert_array_equal(read_curves(tmp_path / "meat.mat", **option).curves[:, :6], X[:, :6])


def save(data, path):
    if path.suffix == ".zarr":
        data.to_zarr(path, zarr_format=2)
    else:
        data.to_netcdf(path, engine="scipy" if path.suffix == ".cdf" else "h5netcdf")
    return path


@pytest.mark.parametrize("name", ["meat.nc", "meat.cdf", "meat.zarr"])
@pytest.mark.parametrize("order", [("piece", "wavelength"), ("wavelength", "piece")])
def test_labelled_files_keep_their_names_with_samples_first(tmp_path, name, order):
    stored = xr.Dataset(
        {"absorbance": (("piece", "wavelength"), X), "fat": ("piece", FAT)},
        {"piece": IDS, "wavelength": ("wavelength", T, {"units": "nm"})},
    )
    with read_curves(save(stored.transpose(*order), tmp_path / name)) as data:
        xr.testing.assert_equal(data, stored.rename(piece="sample"))
        assert data.understood == "absorbance: 6 curves × 8 points, 850 to 920 nm; other columns: fat"


def test_dates_can_identify_the_samples(tmp_path):
    days = np.datetime64("2024-01-01", "ns") + np.arange(6) * np.timedelta64(1, "D")
    stored = xr.Dataset({"load": (("time", "hour"), X), "price": ("time", FAT)}, {"time": days})
    with read_curves(save(stored, tmp_path / "load.nc")) as data:
        assert data.price.sel(sample="2024-01-02") == FAT[1]


def test_plain_variables_can_be_the_axis_and_the_identifiers(tmp_path):
    stored = xr.Dataset({"curves": (("p", "n"), X.T), "t": ("p", T), "id": ("n", IDS), "fat": ("n", FAT)})
    with read_curves(save(stored, tmp_path / "meat.nc")) as data:
        assert_is_the_table(data)


@pytest.mark.parametrize("name", ["big.nc", "big.zarr", "array.zarr", "big.npy"])
@pytest.mark.parametrize("layout", [None, "transposed"])
def test_large_arrays_stay_on_disk(tmp_path, name, layout):
    values, path = np.arange(2e6).reshape(2000, 1000), tmp_path / name
    if name == "big.npy":
        np.save(path, values)
    elif name == "array.zarr":
        zarr.save_array(path, values)
    else:
        save(xr.Dataset({"curves": (("a", "b"), values)}), path)
    np.save(tmp_path / "y.npy", np.arange(1000.0 if layout else 2000.0))
    tracemalloc.start()
    with read_curves(path, layout=layout, responses=tmp_path / "y.npy") as data:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < values.nbytes / 4
        assert_array_equal(data.curves[10:20], (values.T if layout else values)[10:20])
        assert data.y[15] == 15


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".mat", ".nc", ".npy"])
@pytest.mark.parametrize("content", [b"", b"id,fat\n" * 40], ids=["empty", "text"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, suffix, content):
    (path := tmp_path / f"meat{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match=r"meat.*save it again"):
        read_curves(path)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not a Zarr store"):
        read_curves(tmp_path)
