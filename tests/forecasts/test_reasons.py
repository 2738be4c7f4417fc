"""A forecast's reasons are true of the tables, add up, and follow from the data when that is changed."""

import re

import numpy as np
import pandas as pd
import pytest

import hinormer as hn
from hinormer.errors import RunError, SettingsError


@pytest.fixture(scope="module")
def regular(tables):
    """A customer with many orders, the last of them lately."""
    return tables["orders"].query("ordered_at > '2024-09-01'")["customer_id"].value_counts().index[3]


@pytest.mark.parametrize("name", ["leaving_run", "spend_run", "trees_run"])
def test_reasons_add_up_and_nearly_all_are_named(name, request):
    run = request.getfixturevalue(name)
    rests = []
    for index in run.results.sampled("test", most=8):
        explanation = run.explain_index(index)
        reasons = explanation.reasons
        assert explanation.logits == pytest.approx(run.results.logits[index], abs=1e-5)
        assert list(reasons) == ["kind", "type", "id", "name", "value", "contribution", "how"]
        assert explanation.baseline + reasons["contribution"].sum() == pytest.approx(explanation.margin)
        rests.append(reasons.query("kind == 'rest'")["contribution"].abs().sum() / reasons["contribution"].abs().sum())
    assert np.mean(rests) < 0.15
    assert hn.plots.timeline(explanation).data
    assert hn.plots.waterfall(explanation).data
    assert run.importance()["share"].sum() == pytest.approx(1)


def test_what_a_reason_says_is_in_the_tables(leaving_run, tables, regular):
    explanation = leaving_run.explain(regular)
    orders = tables["orders"].query(f"customer_id == {regular} and ordered_at < '{explanation.time}'")
    days = (explanation.time - orders["ordered_at"]) / pd.Timedelta(days=1)
    said = explanation.reasons.set_index("id")["name"]
    assert re.match(rf"last order ({round(days.min())} days?|\d+ hours?) ago", said["recency of orders"])
    assert said["number of orders"].startswith(f"{(days <= 90).sum()} orders in the last 90 days")
    own = explanation.timeline.query("relation == 'orders' and attention > 0").astype({"id": int})
    assert list(own["id"]) == list(orders["order_id"][::-1][: len(own)])
    assert list(own["time"]) == list(orders["ordered_at"][::-1][: len(own)])


def test_a_long_silence_is_the_main_reason_for_leaving(leaving_run):
    listed = leaving_run.rank().predictions(15)
    reasons = listed["reason 1"] + listed["reason 2"] + listed["reason 3"]
    assert reasons.str.contains(r"order \d+ days ago|no orders").mean() > 0.7
    explanation = leaving_run.rank().explain(listed["id"][listed["reason 1"].str.startswith("last order").idxmax()])
    orders = explanation.timeline.query("relation == 'orders'")
    assert orders["contribution"].idxmax() == orders["time"].idxmax()


@pytest.mark.parametrize("name", ["leaving_run", "spend_run", "trees_run"])
def test_a_what_if_is_the_same_as_changing_the_tables(name, request, tables, regular):
    run = request.getfixturevalue(name)
    start = run.rank().explain(regular)
    *_, before, last = tables["orders"].query(f"customer_id == {regular}")["order_id"]
    changed = start.what_if(without_nodes=[("order", last)], values={"plan": "new", f"order:{before}:promised_days": 9})
    orders, customers = tables["orders"].query(f"order_id != {last}").copy(), tables["customers"].copy()
    orders.loc[orders["order_id"] == before, "promised_days"] = 9
    customers.loc[customers["customer_id"] == regular, "plan"] = "new"
    again = run.rank(tables | {"orders": orders, "customers": customers}, as_of=start.time).explain(regular)
    assert changed.margin == pytest.approx(again.margin, abs=1e-4)
    assert changed.margin != pytest.approx(start.margin, abs=1e-4)
    assert changed.sentences()[-1].startswith(f"Without order {last} and with plan = new")


def test_a_counterfactual_deletes_a_few_events_and_alters_the_prediction(leaving_run):
    ranking = leaving_run.rank()
    start = ranking.explain(ranking.predictions()["id"][len(ranking) * 3 // 4])
    found = start.counterfactual()
    assert (start.prediction, found.prediction) == ("no", "yes")
    assert start.what_if(without_nodes=found.changes.without_nodes).margin == found.margin


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"without_nodes": [("order", "nothing")]}, "No order has the id"),
        ({"without_nodes": ["order"]}, "by its type and its id"),
        ({"values": {"lifetime_total": "much"}}, "takes a number"),
        ({"without_tokens": [1]}, "delete events"),
    ],
)
def test_a_faulty_what_if_says_how_to_mend_it(leaving_run, regular, changes, message):
    with pytest.raises(SettingsError, match=message):
        leaving_run.explain(regular, **changes)


def test_the_bias_against_age_is_the_one_that_attention_uses(leaving_run, trees_run, regular):
    found = leaving_run.relations()
    curve = found.mean_by_age().query("relation == 'orders'")
    assert curve["days"].is_monotonic_increasing
    assert curve["bias"].iloc[-1] < curve["bias"].iloc[0] == 0
    assert hn.plots.bias_against_age(found).data
    explanation = leaving_run.explain(regular)
    first, flat = (
        own.timeline.query("relation == 'orders'")["attention"] for own in (explanation, explanation.what_if(beta=0))
    )
    assert first.iloc[0] / first.iloc[5] > flat.iloc[0] / flat.iloc[5]
    with pytest.raises(RunError, match="no relation bias"):
        trees_run.relations()
