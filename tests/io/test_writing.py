import csv

import pandas as pd
import pytest

from fdakacz.io.writing import replacing, write_table


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.npz"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_new_file_has_the_usual_permissions_and_a_replaced_one_keeps_its_own(tmp_path):
    plain, path = tmp_path / "plain", tmp_path / "table.csv"
    plain.touch()
    write_table(pd.DataFrame({"y": [1]}), path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    private = path.stat().st_mode
    write_table(pd.DataFrame({"y": [2]}), path)
    assert path.stat().st_mode == private


def test_a_missing_folder_is_reported_under_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"cannot write .*nowhere.table\.csv"):
        write_table(pd.DataFrame({"y": [1]}), tmp_path / "nowhere" / "table.csv")


def test_formulas_stay_text_in_cells_headers_and_index_but_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame(
        {"=y": [-1.5, 2.0], "label": pd.Categorical(["-1", "@SUM(A1)"])},
        index=pd.Index(["+cmd", "\t=1"], name="id"),
    )
    before = frame.copy()
    write_table(frame, tmp_path / "table.csv")
    with open(tmp_path / "table.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["id", "'=y", "label"], ["'+cmd", "-1.5", "-1"], ["'\t=1", "2.0", "'@SUM(A1)"]]
    pd.testing.assert_frame_equal(frame, before)
