"""Whether a setting matters, and what an experiment says of its unfinished and failed runs."""

import numpy as np
import pytest
from scipy import stats

import hinormer as hn
from hinormer.experiments import Sweep
from hinormer.training import pipeline


def with_scores(monkeypatch, sweep, scores):
    """The sweep, as if its runs had these validation scores, point after point."""
    table = sweep.seed_table().assign(validation_micro_f1=np.ravel(scores))
    monkeypatch.setattr(sweep := Sweep(sweep.folder), "seed_table", table.copy)
    return sweep


def test_differences_are_paired_by_seed_with_students_interval(experiments):
    sweep = experiments["grid"]
    found = sweep.differences("loss")
    losses = [[run.history()["validation_loss"].min() for run in sweep.runs(point)] for point in range(4)]
    (reference,) = set(found["reference"])
    assert reference == 0  # the grid leaves out the preset's number of heads
    assert experiments["apart"].differences()["reference"].tolist() == [1, 1, 2, 2]  # beta is 1 in the preset
    for point in set(range(4)) - {reference}:
        interval = stats.ttest_rel(losses[point], losses[reference]).confidence_interval()
        assert found.loc[point, ["low", "high"]].tolist() == pytest.approx(interval)
    assert sweep.table("loss")["best"].idxmax() == np.mean(losses, 1).argmin()
    assert np.ravel(hn.plots.sensitivity(sweep, "loss", paired=True).data[0].z) == pytest.approx(found["difference"])


def test_the_sentence_sees_a_steady_gain_through_the_noise_of_seeds_and_no_other(experiments, monkeypatch):
    sweep, seeds = experiments["grid"], np.array([0.6, 0.8])
    other = (sweep.differences()["reference"][0] + 1) % 4
    for gain, words in (([0.02, 0.0201], " matters: "), ([0.03, -0.01], "No clear sign")):
        scores = np.tile(seeds, (4, 1))
        scores[other] += gain
        assert words in with_scores(monkeypatch, sweep, scores).verdicts()[0]
    assert "two finished seeds" in experiments["apart"].verdicts()[0]


def test_a_part_filled_heatmap_has_the_same_seeds_in_every_cell(experiments, monkeypatch):
    sweep = with_scores(monkeypatch, experiments["grid"], [[0.5, 0.9], [0.6, np.nan], [0.7, np.nan], [np.nan] * 2])
    drawn = hn.plots.sensitivity(sweep)
    assert np.ravel(drawn.data[0].z) == pytest.approx([0.5, 0.6, 0.7, np.nan], nan_ok=True)
    assert "1 of 2 seeds" in drawn.layout.legend.title.text


def test_failed_trials_are_told_and_tried_again(home, small, quick):
    search = hn.search(small, 2, vary={"lr": [0.9, 1]}, **quick | {"weight_decay": 10, "epochs": 20})
    failed = {trial["run"]: trial["settings"]["lr"] for trial in search.trials()}
    assert (search.failed(), "trials failed. Training diverged" in search.failures()[0]) == (2, True)
    again = {trial["run"]: trial["settings"]["lr"] for trial in search.resume(progress=False).trials()}
    assert (sorted(again.values()), again.keys() & failed.keys()) == (sorted(failed.values()), set())


def test_a_saved_comparison_names_its_data_and_holds_its_test(experiments, tmp_path):
    comparison = hn.compare(experiments["grid"])
    for suffix in (".csv", ".md"):
        comparison.save(path := tmp_path / f"saved{suffix}")
        assert all(words in path.read_text(encoding="utf-8") for words in ("data set", "demo", "B less A: "))


def test_what_is_made_of_a_stopped_run_says_that_it_was_stopped(home, small, train):
    whole = train(small)
    with type(whole.folder).created(whole.spec) as folder:
        pipeline.execute(folder, lambda epoch: folder.cancel())
    for run in (whole, hn.Run(folder)):
        run.save_report(path := home / f"{run.id}.html")
        assert [b"was stopped after epoch 1" in made for made in (run.notebook(), path.read_bytes())] == [
            run != whole
        ] * 2
