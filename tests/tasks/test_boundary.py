"""Only `hinormer.tasks` knows the tasks apart."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from hinormer.tasks import TASKS

ROOT = Path(__file__).parents[2]
# These read and write labels, so they know their forms. The settings hold `links`, which asks for that task.
FORMATS = "hinormer/tasks/", "hinormer/data/", "hinormer/datasets/", "hinormer/loader/targets.py", "hinormer/config.py"
CLASSES, NAMES = {task.__name__ for task in TASKS}, {task.name for task in TASKS}


def asks(test):
    """Whether a condition tells one task from another."""
    for node in ast.walk(test):
        text = ast.unparse(node)
        if isinstance(node, ast.Attribute | ast.Name) and text.endswith(
            ("multilabel", "target.numeric", "spec.links", "settings.links", "settings.asked", "spec.task", "task.name")
        ):
            return True
        if isinstance(node, ast.Call) and text.startswith("links_in("):
            return True
        if isinstance(node, ast.Name) and text in CLASSES:
            return True
        if isinstance(node, ast.Compare) and "task" in text and any(f"'{name}'" in text for name in NAMES):
            return True
    return False


def questions(source):
    for node in ast.walk(ast.parse(source)):
        tests = [*getattr(node, "ifs", ()), getattr(node, "test", None), getattr(node, "subject", None)]
        tests += [node] if isinstance(node, ast.BoolOp | ast.Compare) else []
        tests += node.args[1:] if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance" else []
        yield from (test.lineno for test in tests if test and asks(test))


@pytest.mark.parametrize(
    "line",
    [
        "a if run.spec.links else b",
        "if graph.target.multilabel: pass",
        "isinstance(task, Regression)",
        "[r for r in runs if r.task.name == name]",
        "x = task == 'numbers'",
        "links_in(settings) and x",
    ],
)
def test_the_scan_sees_a_question(line):
    assert list(questions(line))


def test_nothing_else_asks_which_task_it_is():
    paths = [path for part in ("hinormer", "app", "pages") for path in (ROOT / part).rglob("*.py")]
    names = {path.relative_to(ROOT).as_posix(): path for path in paths}
    assert "pages/attention.py" in names
    assert not [
        f"{name}:{line}"
        for name, path in names.items()
        if not name.startswith(FORMATS)
        for line in questions(path.read_text(encoding="utf-8"))
    ]


def test_listing_runs_loads_no_heavy_library(priced_run, run):
    code = (
        "import sys, hinormer as hn; print([repr(run) + str(run.summary()) for run in hn.runs()]); "
        "assert not {'torch', 'pandas', 'sklearn'} & sys.modules.keys()"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=ROOT).stdout
    assert "test MAE" in said
    assert "test Micro-F1" in said
