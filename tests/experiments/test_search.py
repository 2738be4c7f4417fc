from dataclasses import replace

import numpy as np

import hinormer as hn
from hinormer.experiments.search import Search, nearby_values, plan_search
from hinormer.training.specs import describe_run


def test_a_search_starts_from_the_preset_prunes_and_ranks_by_validation(experiments):
    search = experiments["search"]
    trials, best = search.trials(), search.best_trial()
    assert trials[0]["settings"] == {key: search.plan.base.settings[key] for key in search.plan.vary}
    assert {"hidden_dim", "context_size"}.isdisjoint(search.plan.vary)  # the caller fixed them
    finished = [trial for trial in trials if trial["status"] == "finished"]
    pruned = [trial for trial in trials if trial["status"] == "pruned"]
    assert len(finished) + len(pruned) == 24
    assert pruned
    assert all(trial["epochs"] < 6 and trial["run"] is None for trial in pruned)
    for trial in finished:
        run = hn.open_run(trial["run"])
        assert (trial["validation"], trial["settings"].items() <= run.settings.items()) == (
            run.metrics["validation"]["micro_f1"],
            True,
        )
    assert best["validation"] == max(trial["validation"] for trial in finished)
    assert set(search.importances()) == set(search.plan.vary)
    assert np.isclose(sum(search.importances().values()), 1)
    assert search.train_best(progress=False).settings == hn.open_run(best["run"]).settings


def test_test_labels_do_not_move_a_search(home, small, quick, monkeypatch):
    monkeypatch.setattr("hinormer.experiments.pools.local.LocalPool.width", lambda *_: 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    labels = small.target.labels.copy()
    labels[small.target.test] = np.roll(labels[small.target.test], 1, axis=1)
    scrambled = replace(small, target=replace(small.target, labels=labels))
    first, second = (hn.search(graph, 13, **quick).table().drop(columns="run") for graph in (small, scrambled))
    assert first.equals(second)


def test_invalid_combinations_fail_alone_and_a_stopped_search_goes_on(home, small, quick):
    base = describe_run(small, None, "hinormer", "default", {"epochs": 2, "hidden_dim": 16, "heads": 2}, 0, "cpu")
    search = Search.stored(plan_search(base, 8, {"heads": [2, 3]}))
    search.study.ask().suggest_int("heads", 0, 1)  # as a killed process leaves it
    assert search.resume(progress=False).counts() == (8, 8)
    assert {(trial["settings"]["heads"], trial["status"]) for trial in search.trials()} == {
        (2, "finished"),
        (3, "failed"),
    }
    assert search.widen(10).resume(progress=False).counts() == (10, 10)


def test_ranges_surround_the_presets_value(small):
    paper = describe_run(small, None, "hinormer", "paper", {}, 0, "cpu")
    assert nearby_values(paper, "lr") == [1e-5, 3e-5, 1e-4, 3e-4, 1e-3]
    assert nearby_values(paper, "relation_encoder") == [False, True]
