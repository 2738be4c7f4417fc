from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import hinormer as hn
from hinormer.errors import RunError
from hinormer.explain.typeset import latex, markdown
from hinormer.tasks.evaluation.significance import paired_test


def test_runs_are_grouped_over_seeds_and_a_repeated_seed_counts_once(home, small, train):
    runs = [train(small, beta=beta, seed=seed) for beta in (0, 2) for seed in (0, 1)]
    comparison = hn.compare(runs, train(small, beta=0, seed=0).id)
    table, scores = comparison.table(), [run.metrics["test"]["macro_f1"] for run in runs[:2]]
    assert table[["group", "beta", "seeds"]].to_numpy().tolist() == [["A", "0", 2], ["B", "2", 2]]
    assert table.loc[0, ["test_macro_f1", "test_macro_f1_sd"]].tolist() == pytest.approx(
        [np.mean(scores), np.std(scores, ddof=1)]
    )
    assert comparison.settings().to_numpy().tolist() == [["beta", "0", "2"]]
    assert "1 of the runs repeat" in comparison.notes()[0]
    assert comparison.test().difference == pytest.approx(-np.diff(table["test_micro_f1"])[0])

    a, b = (run.predictions().query("split == 'test'") for run in runs[::2])
    assert set(comparison.disagreements()["id"]) == set(a["id"][a["prediction"] != b["prediction"]])


def test_different_splits_are_never_pooled_or_paired(home, small, train):
    swapped = replace(small, target=replace(small.target, train=small.target.test, test=small.target.train))
    fewer_links = replace(small, edge_types=small.edge_types[:1])
    comparison = hn.compare(train(graph, seed=seed) for seed, graph in enumerate((small, swapped, fewer_links)))
    assert (comparison.table()["seeds"].tolist(), len(set(comparison.labels.values()))) == ([1, 1, 1], 3)
    assert "different data or splits" in comparison.notes()[0]
    for ask in (comparison.test, comparison.disagreements):
        with pytest.raises(RunError, match="cannot be paired"):
            ask("A", "B")
    assert comparison.test("A", "C").nodes == len(small.target.test)


def predictions(rng, true, accuracy):
    return np.where(rng.random((len(true), 1)) < accuracy, true, np.roll(true, 1, axis=1))


@pytest.mark.parametrize("seeds", [2, 5])
def test_the_paired_test_rarely_sees_a_difference_that_is_not_there_and_finds_one_that_is(seeds):
    """Each model is good at its own nodes, and each seed has its own luck."""
    rng, true = np.random.default_rng(0), np.eye(3, dtype=bool)[np.arange(900) % 3]

    def p_value(gain):
        models = []
        for skill in (gain, 0):
            own = rng.choice([0.4, 0.8], (len(true), 1)) + skill
            models.append({seed: predictions(rng, true, own + rng.normal(0, 0.015)) for seed in range(seeds)})
        return paired_test(*models, true).p_value

    assert np.mean([p_value(0) < 0.05 for _ in range(300)]) < 0.075
    assert np.mean([p_value(0.15) < 0.05 for _ in range(40)]) > 0.7


@pytest.mark.parametrize("metric", ["micro_f1", "macro_f1"])
def test_with_one_seed_it_is_the_paired_t_test_over_nodes(metric):
    rng, true = np.random.default_rng(1), np.eye(3, dtype=bool)[np.arange(150) % 3]
    a, b = predictions(rng, true, 0.8), predictions(rng, true, 0.7)
    found = paired_test({0: a}, {0: b}, true, metric)
    assert found.difference == pytest.approx(np.subtract(*(f1_score(true, p, average=metric[:5]) for p in (a, b))))
    expected = stats.ttest_rel(*((p & true).sum(1) for p in (a, b))).pvalue
    assert found.p_value == pytest.approx(expected, rel=1e-6 if metric == "micro_f1" else 0.3)
    assert paired_test({0: a}, {0: a}, true, metric).p_value == 1


def test_text_stays_text_in_markdown_and_latex():
    table = pd.DataFrame({"a|b": ["![i](u) <b> *x* _y_ hidden_dim\nnew"], "c": [r"[1] 5% & $\input{f}$ ± 1"]})
    assert markdown(table).splitlines()[::2] == [
        r"| a\|b | c |",
        r"| !\[i\](u) \<b\> \*x\* \_y\_ hidden_dim new | \[1\] 5% \& \$\\input{f}\$ ± 1 |",
    ]
    assert r"& {[}1] 5\% \& \$\textbackslash{}input\{f\}\$ $\pm$ 1 \\" in latex(table)
