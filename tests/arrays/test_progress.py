import pytest

from fdakacz.arrays import progress


@pytest.mark.parametrize(
    ("terminal", "patience", "drawn"), [("1", 0, True), ("1", 60, False), ("0", 0, False)]
)
def test_a_bar_is_drawn_only_for_long_work_on_a_terminal(monkeypatch, capsys, terminal, patience, drawn):
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    monkeypatch.setattr("rich.console.Console.is_terminal", terminal == "1")
    monkeypatch.setenv("TERM", "xterm")
    items = [(a, b) for a in progress.track([1, 2], "Outer") for b in progress.track([3, 4], "Inner")]
    streams = capsys.readouterr()
    assert items == [(1, 3), (1, 4), (2, 3), (2, 4)]
    assert ("Outer" in streams.err, "Inner" in streams.err, streams.out) == (drawn, False, "")
