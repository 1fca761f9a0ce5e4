"""Every example in the README and the manual runs."""

import re
import shlex
from pathlib import Path

import pytest

from fdakacz.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Return the page's Python blocks and fdakacz commands, in order."""
    found = []
    for language, block in re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    ):
        commands = re.findall(r"(?:^|&& )fdakacz (.*)", block, re.MULTILINE)
        found += [block] if language == "python" else [shlex.split(line, comments=True) for line in commands]
    return found


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
@pytest.mark.filterwarnings("ignore::fdakacz.GapWarning")
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), namespace)
            continue
        with pytest.raises(SystemExit) as stop:
            main(example)
        assert stop.value.code == 0, example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_to_files(page):
    links = re.findall(r"\[[^\]\"]*\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
