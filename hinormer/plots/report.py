"""A run as one HTML file, with Plotly inside it, that opens offline."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from hinormer.explain.base import BaseExplanation
from hinormer.explain.errors import errors
from hinormer.explain.faithfulness import faithfulness
from hinormer.explain.importance import importance
from hinormer.explain.layout import Layout
from hinormer.explain.link import LinkExplanation
from hinormer.explain.links import LinkResults
from hinormer.explain.network import NetworkExplanation
from hinormer.explain.node import Explanation
from hinormer.explain.relations import relations
from hinormer.explain.results import BaseResults, Results
from hinormer.explain.scores import history_table
from hinormer.explain.stages import Sample
from hinormer.plots import attention_maps, baselines, context_tree, effects, learning, reasons, scatter, type_maps
from hinormer.plots.style import CHART_CONFIG
from hinormer.plots.views import draw, outcome
from hinormer.tasks import SCORES
from hinormer.tasks.scores import number
from hinormer.training.catalog import reads_contexts

_STYLE = """
body { font: 15px/1.55 system-ui, sans-serif; color: #1c2024; max-width: 1100px; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #e0e1e6 } small { color: #60646c }
.row { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 1.5rem; align-items: start }
table { border-collapse: collapse } td, th { padding: .25rem .8rem; text-align: left; border-bottom: 1px solid #e0e1e6 }
"""
# The browser itself refuses any request, whatever a name holds.
_POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data: blob:"


def report(results: Results | LinkResults, nodes: Sequence[int] = ()) -> str:
    """`nodes` are the targets to explain. By default: a correct one, a confident error and an uncertain one."""
    run, graph, metrics, task = results.run, results.graph, results.metrics, results.task
    nodes = nodes or [
        int(node) for kind in ("correct", "confident errors", "uncertain") for node in results.pick(kind, 1)
    ]
    history = history_table(run)
    parts = [
        _tag("h1", f"{run.spec.model} on {graph.name}"),
        _tag(
            "p",
            f"Run {run.id}, preset {run.spec.preset}, seed {run.spec.seed}. It kept epoch "
            f"{metrics['best_epoch']} of {metrics['epochs']}.",
        ),
        _tag("small", f"{graph.description} {graph.credit}"),
        _tag("h2", "Scores"),
        *(_tag("p", note) for note in (run.unfinished_note(), *run.spec.notes) if note),
        _table(task.score_table(metrics)),
        *(_tag("p", line) for line in (*task.remarks(metrics), task.verdict(metrics))),
        _row(_figure(learning.loss_curves(history)), _figure(learning.f1_curves(history))),
    ]
    views = (_figure(draw(view)) if view.figure else _table(view.table) for view in results.views())
    parts += [_row(*views), *_embedding(results)]
    inside: Any = _inside_hinormer if results.reads_contexts else _inside_baseline
    parts += {"node": inside, "edge": _recommendations}[task.level](results, nodes)
    parts += [
        _tag("h2", "Settings"),
        _tag("p", ", ".join(f"{key}={value}" for key, value in run.spec.settings.items())),
    ]
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8">{_tag("title", run.id)}'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><style>{_STYLE}</style>'
        f"<script>{get_plotlyjs()}</script></head><body>{''.join(parts)}</body></html>"
    )


def _inside_hinormer(results: Results, nodes: Sequence[int]) -> list[str]:
    found, faithful = relations(results), faithfulness(results, 200)
    parts = [
        _tag("h2", "What matters, and where it errs"),
        _row(
            *(_figure(reasons.importance(importance(results, by, 30), found.type_names)) for by in ("column", "type"))
        ),
        _figure(reasons.importance(importance(results, "metapath", 30), found.type_names)),
        _tag("p", "By the number of a node's neighbours:"),
        _figure(reasons.errors(errors(results, "degree"))),
        _tag("h2", "Relation bias and attention"),
        *(_tag("p", note) for note in (found.worth["sentence"], *found.notes)),
        _figure(type_maps.routes(found)),
        _row(_figure(type_maps.relations(found)), _figure(type_maps.relations(found, "attention"))),
        _tag("h2", "Are the rankings true to the model?"),
        _tag(
            "p",
            f"The top neighbours of {faithful['nodes'][0]} test nodes are removed. A "
            "true ranking hurts more than chance.",
        ),
        _row(*(_figure(effects.faithfulness(faithful, value)) for value in faithful.columns[2:4])),
    ]
    for explanation in (Explanation(results, index) for index in dict.fromkeys(nodes)):
        parts += _node(explanation, _top_reasons, attention_maps.attention, context_tree.context_graph)
    return parts


def _top_reasons(explanation: Explanation) -> go.Figure:
    """The waterfall, with the group of the strongest reason opened."""
    return reasons.waterfall(explanation, reasons.reason_groups(explanation).get(0))


def _inside_baseline(results: Results, nodes: Sequence[int]) -> list[str]:
    parts = []
    for explanation in (NetworkExplanation(results, index) for index in dict.fromkeys(nodes)):
        parts += _node(explanation, context_tree.context_graph, *[baselines.path_weights][: len(explanation.paths)])
    return parts


def _recommendations(results: LinkResults, nodes: Sequence[int]) -> list[str]:
    parts = []
    for index in dict.fromkeys(nodes):
        table = results.recommend(np.array([index]), 10, new_only=False)
        parts += [
            _tag("h2", f"Recommended for {results.graph.target_nodes.name_of(index)}"),
            _table(table[["rank", "id", "name", "test link"]]),
        ]
        if len(table) and reads_contexts(results.run.spec.model):
            explanation = LinkExplanation(results, index, table.index[0])
            parts += [_tag("p", " ".join(explanation.sentences())), _figure(_top_reasons(explanation))]
    return parts


def _node(explanation: BaseExplanation, *drawings: Any) -> list[str]:
    return [
        _tag("h2", explanation.node["name"]),
        _row(_tag("p", " ".join(explanation.sentences())), _figure(outcome(explanation))),
        *(_figure(draw(explanation)) for draw in drawings),
    ]


def _embedding(results: BaseResults) -> list[str]:
    sample = Sample(results)
    # UMAP can take a minute to compile, so the report uses it only where it has been computed.
    points, method = Layout().stored(results.run, sample.vectors()), "UMAP"
    if points is None:
        points, method = Layout("pca").compute(sample.vectors()), "PCA"
    caption = f"{method}. {len(points):,} of {sample.population:,} shown."
    return [_tag("h2", "Embeddings"), _tag("p", caption), _figure(scatter.embedding(sample.placed(points)))]


def _tag(name: str, content: str) -> str:
    return f"<{name}>{escape(content)}</{name}>"


def _row(*cells: str) -> str:
    return f'<div class="row">{"".join(f"<div>{cell}</div>" for cell in cells)}</div>'


def _table(table: pd.DataFrame) -> str:
    formats = {score.name: score.text for score in SCORES.values()}
    return table.to_html(index=False, border=0, na_rep="", formatters=formats, float_format=number)


def _figure(figure: go.Figure) -> str:
    return figure.update_layout(template="plotly_white").to_html(CHART_CONFIG, include_plotlyjs=False, full_html=False)
