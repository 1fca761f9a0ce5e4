"""Text tables as people save them, each against the arrays that it was written from."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fdakacz.io.reader import read_curves

T = np.arange(970.0, 1041, 10)
X = np.random.default_rng(0).normal(3, 1, (6, 8)).round(4)
FAT = np.array([22.5, 40.1, 8.4, 5.9, 25.0, 42.7])
IDS = [f"S{row:02}" for row in range(1, 7)]


def wide(label="{:g}", **columns):
    curves = pd.DataFrame(X, columns=[label.format(t) for t in T])
    return pd.concat([pd.DataFrame(columns or {"id": IDS, "fat": FAT}), curves], axis=1)


def long(id="id", t="wavelength", value="absorbance"):
    return pd.DataFrame({id: np.repeat(IDS, 8), "fat": FAT.repeat(8), t: np.tile(T, 6), value: X.ravel()})


def transposed(axis="wavelength", names=IDS):
    return pd.DataFrame(X.T, pd.Index(T, name=axis), names)


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def savetxt(array, **options):
    np.savetxt(file := io.StringIO(), array, **options)
    return file.getvalue()


CLEAN = csv(wide())
HEADER, BODY = CLEAN.split("\n", 1)
INSTRUMENT = (
    "".join(f"Setting {count},{count}\n" for count in range(40)) + "Date,2024-01-05\nRange,970,1040\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, responses=None, **options):
        path = tmp_path / "curves.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if responses is not None:
            options["responses"] = tmp_path / "y.csv"
            options["responses"].write_text(responses)
        return read_curves(path, **options)

    return read


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": csv(wide("{:g} nm"), sep="\t"),
    "bars": csv(wide(), sep="|"),
    "decimal commas": csv(wide("{:g},0"), sep=";", decimal=","),
    "quoted decimal commas": csv(wide(), decimal=","),
    "thousands in labels": csv(wide("{:,g}")),
    "aligned with spaces": wide().to_string(index=False),
    "padded": CLEAN.replace(",", " , "),
    "all quoted": csv(wide(), quoting=1),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": csv(wide(), sep="\t", lineterminator="\r\n").encode("utf-16"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "title": "Meat, minced; NIR\n\n" + CLEAN,
    "padded title": "Meat,,,,,,,,,\n,,,,,,,,,\n" + CLEAN + ",,,,,,,,,\n",
    "instrument settings": INSTRUMENT + CLEAN,
    "units row": f"{HEADER}\n,%{',AU' * 8}\n{BODY}",
    "units row under prefixes": csv(wide("nm{:g}")).replace("\n", f"\n,%{',AU' * 8}\n", 1),
    "names above the axis": f"id,fat{''.join(f',V{at}' for at in range(8))}\n,"
    + CLEAN.removeprefix("id,fat"),
    "a quantity above the axis": f",{',Absorbance' * 8}\n{CLEAN}",
    "band above the header": ",,Spectrum\n" + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the body": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "totals and a note": CLEAN + "Mean,24" + ",3" * 8 + "\n\nMeasured on Friday\n",
    "decreasing": csv(wide().iloc[:, ::-1]),
    "shuffled": csv(wide().sample(frac=1, axis=1, random_state=0)),
    "pandas index": csv(wide(), index=True),
    "pandas index twice": csv(pd.read_csv(io.StringIO(csv(wide(), index=True)))),
    "R row names": csv(wide("X{:g}").set_index("id").rename_axis(""), index=True, quoting=2),
    "R write.table": csv(wide("X{:g}").set_index("id"), index=True, index_label=False, sep=" ", quoting=2),
    "long": csv(long()),
    "long with an index": csv(long(), index=True),
    "long by place": csv(long().sort_values("wavelength", kind="stable", ascending=False)),
    "long with other names": csv(long("Probe Nr.", "z", "signal"), sep=";", decimal=","),
    "long with unknown names": csv(long("batch", "u", "v").iloc[:, ::-1]),
    "long under settings": INSTRUMENT.replace("Range,970,1040\n", "") + csv(long()),
    "long with the response once": csv(
        long().assign(fat=lambda table: table.fat.where(table.wavelength == 990))
    ),
    "melted": csv(wide("nm{:g}").melt(["id", "fat"])),
    "transposed with a response row": csv(wide().set_index("id").T.rename_axis("nm"), index=True),
} | {
    label: csv(wide(label))
    for label in [
        "{:.1f}",
        "nm{:g}",
        "Wave_{:g}",
        "X{:.1f}",
        "{:.5e}cm-1",
        "wl-{:g}",
        "NIR.{:g}.nm",
        "ch1_{:g}",
    ]
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_every_way_of_saving_a_table_gives_the_same_data(read, content):
    data = read(content)
    assert set(data) == {"curves", "fat"}
    assert data.curves.dims == ("sample", "t")
    assert list(data["sample"].values) == IDS
    assert_array_equal(data.t, T)
    assert_allclose(data.curves, X, rtol=1e-14)
    assert_allclose(data.fat, FAT)


SAME_CURVES = {
    "named": csv(transposed(), index=True),
    "decreasing": csv(transposed("cm-1")[::-1], index=True),
    "numbered samples": csv(transposed(names=range(1, 7)), index=True),
    "concentrations as names": csv(transposed(names=[0.5, 1, 2, 4, 8, 16]), index=True),
    "words as names": csv(transposed("z", [*"abcdef"]), index=True),
    "pandas transpose": csv(transposed(None, range(6)), index=True),
    "row numbers first": csv(transposed().reset_index(), index=True),
    "instrument": INSTRUMENT + csv(transposed("Wavelength (nm)"), index=True) + "\nEnd of data\n",
    "no header": csv(transposed(), index=True, header=False),
    "numpy header": savetxt(np.c_[T, X.T], header=" ".join(["t", *IDS])),
    "axis before every curve": ",,".join(IDS)
    + ",\n"
    + csv(pd.concat([pd.DataFrame({"Wavelength": T, "Abs": curve}) for curve in X], axis=1)),
    "only the axis on top": savetxt(np.r_[[T], X], delimiter=","),
    "sorted response first": csv(wide(y=np.arange(6.0) * 10)),
    "numbered rows": csv(wide(n=range(1, 7))),
    "dated rows": csv(wide(date=[f"0{day}/01/2024" for day in range(1, 7)], id=IDS)),
    "axis last": csv(transposed().reset_index()[[*IDS, "wavelength"]]),
    "a column of notes": csv(transposed().assign(notes="checked"), index=True),
}


@pytest.mark.parametrize("content", SAME_CURVES.values(), ids=SAME_CURVES)
def test_the_orientation_is_worked_out(read, content):
    data = read(content)
    assert_array_equal(data.t, T)
    assert_allclose(data.curves, X, rtol=1e-14)


@given(
    st.integers(1, 8),
    st.lists(st.integers(-400, 40000), min_size=5, max_size=12, unique=True),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
    st.sampled_from(["{}", "t_{}", "{} Hz"]),
)
def test_a_written_table_is_read_back(tmp_path_factory, count, tenths, dialect, label):
    t, (separator, decimal) = np.array(tenths) / 10, dialect
    values = np.random.default_rng(count).normal(0, 1e3, (count, len(t)))
    frame = pd.DataFrame(values, columns=[label.format(place).replace(".", decimal) for place in t])
    path = tmp_path_factory.mktemp("table") / "curves.txt"
    frame.rename_axis("id").to_csv(path, sep=separator, decimal=decimal)
    data = read_curves(path)
    assert_array_equal(data.t, np.sort(t))
    assert_allclose(data.curves, values[:, np.argsort(t)], rtol=1e-12)


def test_the_sentence_says_what_was_understood(read):
    data = read(csv(wide("{:g} nm", id=IDS, fat=FAT, batch=[*"aabbcc"])).replace(str(X[2, 3]), "NA"))
    assert data.understood == "6 curves × 8 points, 970 to 1040 nm, 1 missing; other columns: fat, batch"


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "#DIV/0!", "-", " NaN "])
def test_a_missing_point_is_nan_and_zero_is_a_value(read, mark):
    data = read(CLEAN.replace(str(X[0, 0]), mark).replace(str(X[1, 1]), "0"))
    assert np.argwhere(data.curves.isnull().values).tolist() == [[0, 0]]
    assert data.curves[1, 1] == 0


@pytest.mark.parametrize("ids", [["007", "7", "1e3", "1.10", "NA", "08"], ["Müller", "a, b", *"cdef"]])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_identifiers_stay_as_written(read, ids, encoding):
    tables = wide(id=ids), long().assign(id=np.repeat(ids, 8)), transposed(names=ids).reset_index()
    for table in tables:
        assert list(read(csv(table).encode(encoding))["sample"].values) == ids


def test_other_columns_are_numbers_or_text(read):
    columns = {"x1": FAT, "x2": FAT, "dose1": range(6), "dose2": ["1", "", "3", "4", "5", "6"], "CO2": FAT}
    words = {"drug": ["None", "A", "", "B", "A", "B"], "zinc": ["<0.1", *"12345"], "t": FAT}
    data = read(csv(wide(**columns, **words)))
    assert list(data) == ["curves", *columns, "drug", "zinc", "t_2"]
    assert_array_equal(data.dose2, [1, np.nan, 3, 4, 5, 6])
    assert list(data.drug.fillna("?").values) == ["None", "A", "?", "B", "A", "B"]
    assert "zinc is text, because of '<0.1'" in data.understood
    assert list(data["sample"].values) == [1, 2, 3, 4, 5, 6]


def test_repeated_identifiers_stay_available_as_groups(read):
    data = read(csv(wide(subject=[*"aabbcc"])))
    assert list(data["sample"].values) == list(data.subject.values) == [*"aabbcc"]


@pytest.mark.parametrize(
    "content",
    [
        csv(wide(id=IDS)[:1]),
        csv(wide("nm{:g}", sex=["f"] * 6)[:1]),
        csv(wide().iloc[:1, 2:]),
        INSTRUMENT + csv(wide(id=IDS)[:1]),
        csv(long().drop(columns="fat")[:8]),
        INSTRUMENT + csv(transposed().iloc[:, :1], index=True),
        savetxt(np.c_[T, X[0]]),
        "XUNITS 1/CM\nPOINTS 8\nXYDATA\n" + savetxt(np.c_[T, X[0]]) + "Scans 16\n",
    ],
    ids=[
        "wide",
        "covariate",
        "no id",
        "settings",
        "long",
        "instrument",
        "two bare columns",
        "settings but no header",
    ],
)
def test_one_curve_with_no_response_is_read(read, content):
    data = read(content)
    assert_array_equal(data.t, T)
    assert_allclose(data.curves, X[:1])
    assert ("sex" in data) == ("sex" in content)


@pytest.mark.parametrize("content", [savetxt(X), savetxt(X, delimiter=","), csv(wide(id=IDS), header=False)])
def test_a_table_with_no_header_keeps_its_first_row_and_has_no_axis(read, content):
    data = read(content)
    assert_allclose(data.curves, X)
    assert list(data) == ["curves"] and "t" not in data.coords


@pytest.mark.parametrize(
    ("content", "attrs"),
    [
        (csv(wide("{:g}cm-1")), {"units": "cm-1"}),
        (csv(wide("depth_{:g}_mm")), {"long_name": "depth", "units": "mm"}),
        (csv(wide("X{:g}")), {}),
        (csv(transposed("Wavelength [nm]"), index=True), {"long_name": "Wavelength", "units": "nm"}),
        (csv(long(t="time_s")), {"long_name": "time", "units": "s"}),
    ],
    ids=range(5),
)
def test_the_axis_carries_its_name_and_units(read, content, attrs):
    assert read(content).t.attrs == attrs


@pytest.mark.parametrize(
    "labels",
    ["t-1 t-0.5 t0 t0.5 t1", "X.1 X.0.5 X0 X0.5 X1", "−1 -.5 0 +.5 1e0", "x849 x849_5 x850 x850_5 x851"],
)
def test_signs_and_fractions_survive_in_labels(read, labels):
    t = read(csv(pd.DataFrame(X[:, :5], columns=labels.split()))).t
    assert_array_equal(t - t[2], [-1, -0.5, 0, 0.5, 1])


def test_a_class_beside_curves_with_no_header_is_no_point_of_them(read):
    assert_allclose(read(savetxt(np.c_[[1, 2, 1, 2, 2, 1], X])).curves, X)
    data = read(savetxt(np.c_[X, FAT]), curves="column_1:column_8")
    assert_allclose(data.column_9, FAT)


def test_numbered_covariates_of_a_long_table_are_not_its_curves(read):
    data = read(csv(long().assign(**{f"x{at}": X[:, at].repeat(8) for at in range(6)})))
    assert_array_equal(data.t, T)
    assert_allclose(data.x5, X[:, 5])


def test_an_accent_far_down_a_large_file_is_decoded(read):
    content = CLEAN + BODY * 1000 + BODY.replace("S06", "Müller")
    assert read(content.encode("cp1252"))["sample"].values[-1] == "Müller"


@settings(max_examples=150)
@given(st.sampled_from([CLEAN, csv(long()[:20]), csv(transposed(), index=True)]), st.data())
def test_an_edited_table_is_read_or_refused_but_never_crashes(tmp_path_factory, content, draws):
    start, length = draws.draw(st.integers(0, len(content))), draws.draw(st.sampled_from([0, 1, 5, 70, 999]))
    path = tmp_path_factory.mktemp("table") / "curves.csv"
    path.write_text(
        content[:start] + draws.draw(st.text(',;\t\n" .-:1eA', max_size=4)) + content[start + length :]
    )
    try:
        assert read_curves(path).curves.dims[0] == "sample"
    except ValueError as error:
        assert "; " in str(error) or "no rows" in str(error) or "empty" in str(error)


@pytest.mark.parametrize("index", [range(6), range(100, 106), [4, 0, 9, 2, 7, 1]])
def test_a_pandas_frame_with_default_labels_has_its_curves_in_rows(read, index):
    data = read(csv(pd.DataFrame(X, index).assign(y=FAT), index=True))
    assert_allclose(data.curves, X)
    assert list(data["sample"].values) == [str(row) for row in index]


DAYS = pd.date_range("2024-01-08", periods=8)
HOURS = pd.to_timedelta(np.arange(8) * 3, unit="h")


@pytest.mark.parametrize(
    ("labels", "axis"),
    [
        *(
            (DAYS.strftime(form), DAYS)
            for form in ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d/%m/%Y", "%d %b %Y"]
        ),
        ((DAYS[0] + HOURS).strftime("%Y-%m-%dT%H:%M:%SZ"), DAYS[0] + HOURS),
        ((DAYS[0] + HOURS).strftime("%I:%M %p"), HOURS),
        ([f"{hour:02}:00 - {hour + 3:02}:00" for hour in range(0, 24, 3)], HOURS),
    ],
)
def test_dates_and_clock_times_keep_their_type_in_every_layout(read, labels, axis):
    table = pd.DataFrame(X, pd.Index(IDS, name="id"), pd.Index(labels, name="time"))
    for frame in (table, table.T, table.stack().rename("load")):
        data = read(csv(frame, index=True))
        assert_array_equal(data.t, axis.to_numpy())
        assert_allclose(data.curves, X)


def test_a_day_that_ends_at_midnight_stays_in_order(read):
    labels = [f"{hour % 24}:00" for hour in range(3, 25, 3)]
    data = read(csv(pd.DataFrame(X, pd.Index(DAYS[:6], name="date"), labels), index=True))
    assert_array_equal(data.t, (HOURS + pd.Timedelta(hours=3)).to_numpy())
    assert_allclose(data.curves, X)


TWO_FAMILIES = csv(wide("nir_{:g}").join(pd.DataFrame(-X[:, :5], columns=[f"raman_{t}" for t in range(5)])))


def test_one_or_several_families_can_be_picked(read):
    assert_allclose(read(TWO_FAMILIES, curves="nir_").curves, X)
    data = read(TWO_FAMILIES, curves="nir,raman_")
    assert (data.nir.dims, data.raman.dims) == (("sample", "nir_t"), ("sample", "raman_t"))
    assert_allclose(data.raman, -X[:, :5])
    assert_array_equal(data.nir_t, T)


def test_a_range_of_columns_can_be_picked(read):
    assert_array_equal(read(CLEAN, curves="980:1000").t, [980, 990, 1000])
    months = pd.DataFrame(X[:, :4], columns=["jan", "feb", "mar", "apr"]).assign(fat=FAT)
    assert_allclose(read(csv(months), curves="jan:apr").curves, X[:, :4])


def test_a_long_table_with_a_few_gaps_keeps_its_grid(read):
    data = read(csv(long().drop(index=[3, 20])))
    assert np.flatnonzero(data.curves.isnull()).tolist() == [3, 20]
    assert_array_equal(data.t, T)


def test_ragged_curves_are_sorted_and_padded(read):
    data = read("id,age,height,y\na,2.5,90,1\nb,1,75,2\na,0.5,68,1\nb,3,96,2\nb,4.5,105,2\nb,5,NA,2\n")
    assert data.curves.dims == data.t.dims == ("sample", "point")
    assert_array_equal(data.t, [[0.5, 2.5, np.nan], [1, 3, 4.5]])
    assert_array_equal(data.curves, [[68, 90, np.nan], [75, 96, 105]])
    assert_array_equal(data.y, [1, 2])
    assert data.understood.startswith("2 curves × up to 3 points, 0.5 to 4.5")


def test_ragged_dates_are_padded_with_nat(read):
    data = read("id,date,v\na,2024-01-01,1\na,2024-01-03,2\na,2024-01-04,2\nb,2024-02-02,3\n")
    assert_array_equal(data.t[1], np.array(["2024-02-02", "NaT", "NaT"], "datetime64[ns]"))


def test_a_long_table_can_hold_several_curves(read):
    data = read(csv(long().assign(noise=-X.ravel())), curves=["absorbance", "noise"])
    assert data.noise.dims == ("sample", "noise_t")
    assert_allclose(data.noise, -X)


RISING = savetxt(np.cumsum(X, axis=1), delimiter=",")
AMBIGUOUS = {
    "families": (TWO_FAMILIES, r'nir_, raman_.*`curves="nir_,raman_"`', {"curves": "nir_"}),
    "orientation": (
        csv(wide(day=range(10, 16))),
        r'`layout="transposed"`.*`layout="wide"`',
        {"layout": "wide"},
    ),
    "years": (
        csv(pd.DataFrame(X, pd.Index(range(1990, 1996), name="year")), index=True),
        "`layout=",
        {"layout": "wide"},
    ),
    "header": (RISING, r'first row.*`layout="bare"`', {"layout": "bare"}),
    "values": (csv(long().assign(noise=X.ravel())), r"absorbance, noise.*`curves=", {"curves": "noise"}),
    "axis": (csv(long("id", "u", "v").assign(v=range(48))), "`axis=`", {"axis": "u"}),
    "decimal mark": (
        csv(wide(id=IDS).map(lambda x: x if x in IDS else f"{x + 1:.3f}"), sep=";"),
        "`decimal=",
        {"decimal": "."},
    ),
}


@pytest.mark.parametrize(("content", "message", "option"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(read, content, message, option):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **option).curves.shape == X.shape


MANY_ROWS = HEADER + "\n" + BODY * 100
DAMAGED = {
    "repeated label": (CLEAN.replace("1000", "990.0", 1), "axis value 990 is repeated"),
    "repeated row": (csv(transposed().rename({1000: 990}), index=True), "axis value 990 is repeated"),
    "repeated point": (csv(long().iloc[[*range(48), 10]]), "curve S02 has the axis value 990 twice"),
    "word in a curve": (CLEAN.replace(str(X[2, 1]), "high"), "'high' in curve S03 at 980"),
    "word in a column": (
        csv(transposed(), index=True).replace(str(X[2, 0]), "high"),
        "'high' in curve S03 at 970",
    ),
    "word in a long table": (csv(long()).replace(str(X[0, 0]), "high"), "'high' in curve S01 at 970"),
    "word in a label": (CLEAN.replace("970", "about 970", 1), "'about 970' next to '980'"),
    "typo in a label": (CLEAN.replace("1000", "1OOO", 1), "'1OOO'"),
    "lost label": (CLEAN.replace("1040", "", 1), "'' next to '1030'"),
    "stray separator": (CLEAN.replace("40.1", "40,1"), "stray separator"),
    "late stray separator": (MANY_ROWS + "S07,40,1" + ",3" * 8, "stray separator"),
    "open quote": (CLEAN.replace("S05", '"S05'), "quote"),
    "lost identifier": (csv(long()).replace("S02", "", 1), "row 9 of the data has no id"),
    "day or month": (csv(pd.DataFrame(X, columns=[f"0{day}/01/2024" for day in range(1, 9)])), "YYYY-MM-DD"),
    "repeated header": (CLEAN * 2, "row 7 of the data repeats the header"),
    "no curves": ("id,fat\na,1\nb,2\n", "found no curves among the columns id, fat"),
    "header only": (HEADER, "no rows of data"),
    "empty": ("", "empty"),
    "binary": (bytes(range(256)) * 9, "not text"),
}


@pytest.mark.parametrize(("content", "message"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_file_is_refused_in_one_line_that_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=r"curves\.csv: .*" + message) as error:
        read(content)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("option", ["layout", "curves", "id", "axis", "decimal"])
def test_a_wrong_option_is_named(read, option):
    with pytest.raises(ValueError, match=f'`{option}="nonsense"`'):
        read(CLEAN, **{option: "nonsense"})


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read_curves(tmp_path / "absent.csv")


CURVES = csv(wide(id=IDS))
RESPONSES = pd.DataFrame({"id": IDS, "fat": FAT})
JOINS = {
    "another order": (CURVES, csv(RESPONSES[::-1]), "identifier"),
    "another name": (CURVES, csv(RESPONSES[::-1].rename(columns={"id": "tube"}).iloc[:, ::-1]), "identifier"),
    "spare rows": (CURVES, csv(RESPONSES) + "S99,1\n", "identifier (1 have no curve)"),
    "transposed": (csv(transposed(), index=True), csv(RESPONSES[::-1], sep=";", decimal=","), "identifier"),
    "numbers": (csv(wide(id=range(6))), csv(RESPONSES.assign(id=range(6))[::-1]), "identifier"),
    "one column": (CURVES, csv(RESPONSES.fat), "row order"),
    "one column with commas": (CURVES, csv(RESPONSES.fat, sep=";", decimal=","), "row order"),
    "row numbers": (CURVES, csv(RESPONSES.fat, index=True), "row order"),
    "nameless curves": (savetxt(X), csv(RESPONSES), "row order"),
}


@pytest.mark.parametrize(("content", "responses", "how"), JOINS.values(), ids=JOINS)
def test_responses_in_a_second_file_reach_their_curves(read, content, responses, how):
    data = read(content, responses)
    assert_allclose(data.fat, FAT)
    assert f"matched by {how}" in data.understood


def test_responses_can_be_labels_or_have_no_header(read):
    assert list(read(CURVES, csv(RESPONSES.assign(fat=[*"aabbcc"])[::-1])).fat.values) == [*"aabbcc"]
    assert_allclose(read(CURVES, savetxt(FAT)).y, FAT)


def test_replicate_scans_share_their_response(read):
    assert_array_equal(read(csv(wide(id=[*"aabbcc"])), "id,fat\nc,3\nb,2\na,1\n").fat, [1, 1, 2, 2, 3, 3])


@pytest.mark.parametrize(
    ("content", "responses", "message"),
    [
        (CURVES, csv(RESPONSES).replace("S03", "S3"), "no row for S03, and no curve for S3"),
        (CURVES, csv(RESPONSES) + "S01,1\n", "S01 is repeated"),
        (CURVES, csv(RESPONSES.fat[:5]), "5 rows for 6 curves"),
        (CLEAN, csv(RESPONSES.assign(fat=0)), "has fat too"),
    ],
    ids=["other identifiers", "repeated", "too few", "same name"],
)
def test_responses_that_do_not_match_are_refused(read, content, responses, message):
    with pytest.raises(ValueError, match=r"y\.csv: .*" + message):
        read(content, responses)


def test_dated_samples_with_a_response_are_rows(tmp_path):
    rows = [f"2024-03-0{day},{day**2},0.5,0.6,0.{day},0.4,0.3" for day in range(1, 8)]
    (tmp_path / "dated.csv").write_text("\n".join(["date,protein,1400,1450,1500,1550,1600", *rows]))
    assert read_curves(tmp_path / "dated.csv").curves.shape == (7, 5)
