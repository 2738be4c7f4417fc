"""Training on imported tables, and scoring new rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import hinormer as hn
from hinormer.datasets.tables.examples import example_table, example_tables
from hinormer.errors import DataError, RunError
from hinormer.models.base import infer
from hinormer.training.catalog import find_method
from hinormer.training.pipeline import build_model

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")


@pytest.mark.parametrize("split", ["group:menus", "time:day"])
def test_no_training_row_reads_the_label_of_its_own_group_or_of_a_later_row(split):
    table = example_table(300).assign(day=np.arange(300) // 2, menus=np.arange(300) // 5)
    graph = hn.from_tables(table, "cuisine", split=split, links=["menus"])
    target, settings = graph.target, find_method("hinormer").settings(hidden_dim=16)
    node = target.train[len(target.train) // 2 : len(target.train) // 2 + 1]

    def logits(scrambled):
        labels = np.where(scrambled.to_numpy()[:, None], np.roll(target.labels, 1, axis=1), target.labels)
        changed = replace(graph, target=replace(target, labels=labels))
        return infer(build_model(changed, target.train, "hinormer", settings, 0, torch.device("cpu"), {}), node)[0]

    column = table[split.partition(":")[2]]
    hidden = column == column[node[0]] if split.startswith("group") else column >= column[node[0]]
    assert np.array_equal(logits(hidden), logits(hidden & False))
    assert not np.array_equal(logits(~hidden), logits(hidden & False))


def test_rare_words_are_learned_as_well_as_by_the_plain_model():
    rng, count = np.random.default_rng(0), 1500
    classes = rng.integers(3, size=count)
    noise = np.minimum(rng.zipf(1.2, (count, 20)), 2000)
    texts = [
        " ".join([*map("w{}".format, row), f"t{c}x{rng.integers(80)}"]) for row, c in zip(noise, classes, strict=True)
    ]
    metrics = hn.train(hn.from_tables(pd.DataFrame({"body": texts, "label": classes})), progress=False).metrics
    assert metrics["test"]["micro_f1"] + 0.04 > metrics["plain_model"]["micro_f1"] > 0.8


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    words = rng.choice([f"w{n}" for n in range(90)], (700, 8))
    return example_table(700).assign(
        note=list(map(" ".join, words)), chef=[f"chef {n}" for n in rng.integers(400, size=700)]
    )


@pytest.fixture(scope="module")
def trained(table):
    return hn.train(hn.from_tables(table[:500], "cuisine"), progress=False)


def test_new_rows_are_predicted_as_well_as_test_rows(table, trained):
    new = table[500:].query("cuisine != ''")
    scored = trained.new_rows(new.drop(columns="cuisine"))
    predictions = scored.predictions()
    assert predictions["id"].tolist() == new["dish_id"].tolist() == scored.embeddings().index.tolist()
    assert (predictions["prediction"] == new["cuisine"].to_numpy()).mean() > trained.metrics["test"]["micro_f1"] - 0.08
    assert any("to a chef that the run has not seen" in line for line in scored.notices)

    explanation = scored.explain(new["name"].iloc[3])
    assert explanation.probabilities["probability"].tolist() == pytest.approx(
        predictions.iloc[3, 4:].tolist(), abs=1e-5
    )
    neighbours = explanation.tokens.query("hop == 1 and kind == 'node' and type == 'ingredient'")["name"]
    assert set(neighbours) == set(new["ingredients"].iloc[3].split("|"))


def test_a_new_row_depends_on_neither_its_label_nor_the_other_rows(table, trained):
    together = trained.new_rows(table[500:]).predictions().iloc[[7, 3], 4:]
    alone = trained.new_rows(table.iloc[[507, 503]].assign(cuisine="Thai")).predictions().iloc[:, 4:]
    assert alone.to_numpy() == pytest.approx(together.to_numpy(), abs=1e-4)


def test_attaching_rows_changes_no_old_nodes_inputs(table, trained):
    old, new = trained.results.model.loader.inputs, trained.new_rows(table[500:]).results.model.loader.inputs
    for before, after in zip(old.features, new.features, strict=True):
        torch.testing.assert_close(after.values[: len(before.values)], before.values, atol=2e-3, rtol=2e-3)


def test_a_copy_of_a_test_row_gets_nearly_its_probabilities(table, trained):
    tested = trained.predictions().query("split == 'test'")
    copies = trained.new_rows(table.iloc[tested.index]).predictions()
    assert np.abs(copies.iloc[:, 4:].to_numpy() - tested.iloc[:, 7:].to_numpy()).max(1).mean() < 0.04


def test_new_rows_can_bring_their_edges(train):
    tables = example_tables(150)
    old = tables["dishes"][:100]
    known = tables["recipes"]["dish_id"].isin(old["dish_id"])
    run = train(hn.from_tables(tables | {"dishes": old, "recipes": tables["recipes"][known]}, "cuisine"))
    assert "no links of 'recipes'" in run.new_rows(tables["dishes"][100:]).notices[-1]
    scored = run.new_rows({"dishes": tables["dishes"][100:], "recipes": tables["recipes"][~known]})
    linked = scored.explain("D0100").tokens.query("hop == 1 and kind == 'node' and type == 'ingredient'")["id"]
    assert set(linked) == set(tables["recipes"].query("dish_id == 'D0100'")["ingredient_id"])


def test_what_cannot_score_new_rows_says_why(table, trained, run, train):
    with pytest.raises(DataError, match="lacks 'chef'"):
        trained.new_rows(table.drop(columns="chef"))
    with pytest.raises(RunError, match="not imported from tables"):
        run.new_rows(table)
    for settings in ({"preset": "paper"}, {"features": "identity"}):
        with pytest.raises(RunError, match="weights for the very nodes"):
            train(trained.graph, **settings).new_rows(table)
