import json

import numpy as np
import pytest

from hinormer import plots
from hinormer.explain import overview
from hinormer.plots.style import type_colours
from hinormer.tasks import task_for


def every_figure(run, node):
    graph, explanation, found, points = (
        run.graph,
        run.explain(node),
        run.relations(),
        run.layout("pca", with_neighbours=True),
    )
    of_node = (
        plots.attention,
        plots.heads_overview,
        plots.rollout,
        plots.context_graph,
        plots.probabilities,
        plots.ranking,
        plots.channels,
        plots.waterfall,
        lambda own: plots.waterfall(own, plots.reason_groups(own)[0]),
    )
    return [
        plots.schema(overview.node_counts(graph), overview.edge_counts(graph), graph.target.node_type),
        plots.degrees(overview.degree_distribution(graph)),
        plots.classes(task_for(graph).label_view(graph.target).table),
        plots.loss_curves(run.history()),
        plots.f1_curves(run.history()),
        plots.confusion(run.confusion()),
        *(plots.importance(run.importance(by, 3)) for by in ("column", "metapath", "type")),
        *(plots.errors(run.errors(by)) for by in ("label", "degree")),
        plots.faithfulness(run.faithfulness(20)),
        *(draw(explanation) for draw in of_node),
        *(draw(found) for draw in (plots.relations, plots.routes, plots.type_weights, plots.attention_by_hop)),
        *(
            plots.embedding(points.assign(cluster=points.index % 3), colouring)
            for colouring in plots.colourings(run.task.columns)
        ),
        plots.embedding(run.layout("pca", dimensions=3), marked=[1]),
    ]


def test_no_figure_passes_users_markup_to_plotly(marked_up, train):
    drawn = [json.dumps(json.loads(figure.to_json())) for figure in every_figure(train(marked_up), 0)]
    assert [tag for figure in drawn for tag in ("<b>x", "<b>1<", "<i>", "<u>", "$z$") if tag in figure] == []
    assert sum("&lt;" in figure for figure in drawn) >= 19


@pytest.mark.parametrize("node", [0, 7], ids=["isolated", "linked"])
def test_every_figure_draws_an_awkward_graph(awkward, train, node):
    assert all(figure.data for figure in every_figure(train(awkward, relation_encoder=node > 0), node))


def test_the_map_holds_the_weights_grouped_by_type_and_hop_at_context_200(small, train):
    explanation = train(small, preset="paper", context_size=200, epochs=1).explain(3)
    figure, order = plots.attention(explanation, 0, 1), explanation.order
    np.testing.assert_array_equal(figure.data[0].z, explanation.terms["weight"][0, 1][np.ix_(order, order)])
    assert (order[0], len(set(figure.data[0].x)), 20 < len(figure.layout.xaxis.tickvals) <= 36) == (0, 200, True)
    assert len(figure.layout.shapes) == 2 * len(explanation.tokens.groupby(["type", "hop"]))


def test_the_last_layer_is_drawn_without_the_rows_that_were_never_trained(run):
    explanation = run.explain(3)
    own = explanation.terms["weight"][-1][:, 0, explanation.order]
    np.testing.assert_allclose(plots.attention(explanation).data[0].z, [own.mean(0), *own], atol=1e-6)
    assert len(plots.attention(explanation, all_rows=True).data[0].z) == len(explanation.tokens)


@pytest.mark.parametrize("group", [None, "ingredients", "its own data"])
def test_the_waterfall_leads_from_the_baseline_to_the_margin(run, group):
    explanation = run.explain(3)
    bars = plots.waterfall(explanation, group).data[0]
    assert (bars.x[0], bars.x[-1]) == (explanation.baseline, explanation.margin)
    assert sum(bars.x[:-1]) == pytest.approx(explanation.margin, abs=0.02)
    assert ("ingredients" in bars.y) == (group != "ingredients")


def test_a_type_has_one_colour_everywhere(run):
    colours = type_colours(run.graph.type_names)
    points = run.layout("pca", with_neighbours=True).query("type != 'ingredient'")
    for figure in (
        plots.context_graph(run.explain(3)),
        plots.embedding(points, "type"),
        plots.attention(run.explain(3)),
    ):
        shown = {trace.name: trace.marker.color for trace in figure.data if trace.name in colours}
        assert len(shown) >= 3
        assert shown.items() <= colours.items()
