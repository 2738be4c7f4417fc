"""A run or a sweep as a Jupyter notebook that repeats it."""

from collections.abc import Sequence
from typing import Any

from nbformat import v4

from hinormer.experiments.recipe import arguments, data_of, overrides_of
from hinormer.tasks import task_of
from hinormer.workspace.experiments import Plan
from hinormer.workspace.records import Spec, threads_in


def _notebook(cells: Sequence[tuple[str, str]]) -> bytes:
    """Users' text is only ever in code cells, as `repr` writes it."""
    make = {"code": v4.new_code_cell, "markdown": v4.new_markdown_cell}
    notebook = v4.new_notebook(
        cells=[make[kind](source, id=f"cell-{number}") for number, (kind, source) in enumerate(cells)],
        metadata={"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
    )
    return v4.writes(notebook, split_lines=False).encode()


def _loading(spec: Spec) -> str:
    return f"graph = hn.load({data_of(spec)!r})"


def for_run(run_id: str, spec: Spec, metrics: dict[str, Any] | None, explainable: bool, note: str = "") -> bytes:
    threads = threads_in(metrics or {})
    setup = (
        f"import torch\n\nimport hinormer as hn\n\ntorch.set_num_threads({threads})  # as in the "
        "original: another number rounds differently"
        if threads
        else "import hinormer as hn"
    )
    score = f" It scored {spec.test_name} {task_of(spec).headline(metrics['test'])}." if metrics else ""
    score += f"\n\n**{note}**" * bool(note)
    asked = arguments(spec.model, spec.preset, overrides_of(spec), spec.seed, "cpu" if threads else "auto")
    cells = [
        ("markdown", f"# Repeat run {run_id}\n\nThis trains it again, with the same data, settings and seed.{score}"),
        ("code", f"{setup}\n\n{_loading(spec)}\ngraph"),
        ("code", f"run = hn.train(graph{asked})\nrun"),
        ("code", "hn.plots.loss_curves(run.history())"),
        ("code", "run.predictions()"),
        ("code", "for view in run.stored.views():\n    display(hn.plots.draw(view) if view.figure else view.table)"),
    ]
    if explainable:
        cells += [
            ("markdown", "## Why does it predict what it does?"),
            ("code", 'explanation = run.explain(run.pick("at random")["id"].iloc[0])\nexplanation'),
            ("code", "hn.plots.waterfall(explanation)"),
            ("code", "hn.plots.attention(explanation)"),
        ]
    return _notebook(cells)


def for_sweep(sweep_id: str, plan: Plan) -> bytes:
    base = plan.base
    fixed = {key: value for key, value in base.overrides.items() if key not in plan.vary or not plan.crossed}
    options = {"repeat": len(plan.seeds)} | ({} if plan.crossed else {"crossed": False})
    asked = arguments(base.model, base.preset, options | fixed, base.seed, "auto")
    return _notebook(
        [
            ("markdown", f"# Repeat {sweep_id}\n\nRuns that the workspace already holds are reused."),
            ("code", f"import hinormer as hn\n\n{_loading(base)}\ngraph"),
            ("code", f"sweep = hn.sweep(graph, vary={plan.vary!r}{asked})\nsweep"),
            ("code", "hn.plots.sensitivity(sweep)"),
            ("code", "sweep.verdicts()"),
            ("code", "sweep.table()"),
        ]
    )
