import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hinormer.datasets.tables.examples import example_table

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/regression.md", "docs/module.md", "docs/forecast.md"]
)
def test_the_python_examples_run(page, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(block, scope)
    assert scope["run"].status == "finished"


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = (shlex.split(line, comments=True) for block in blocks for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["hinormer"] and words[1] != "app"]


@pytest.mark.real_data
@pytest.mark.parametrize("page", list(filter(commands_in, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, command, tmp_path, monkeypatch):
    """Each run has one epoch, and experiments are only planned."""
    monkeypatch.chdir(tmp_path)
    table = example_table().rename(columns={"cuisine": "genres"})
    table[:-1].to_csv("movies.csv", index=False)
    table[-1:].assign(dish_id="Avatar").to_csv("more-movies.csv", index=False)
    with closing(sqlite3.connect("chinook.sqlite")) as database:
        table[:-1].rename(columns={"dish_id": "TrackId", "genres": "GenreId"}).to_sql("Track", database, index=False)
    latest = None
    for words in commands_in(page):
        if words[0] == "train":
            latest = command(*words, "--set", "epochs=1", "--repeat", 1, "--json")["runs"][0]["id"]
        else:
            planned = ["--estimate"] * (words[0] in ("sweep", "search", "reproduce"))
            assert command(*(latest if word == "RUN" else word for word in words), *planned, "--json")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else []
        assert anchor in ("", *(re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings)), anchor
