import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from hinormer.config import Settings
from hinormer.data.split import Labelled
from hinormer.tasks.cross_entropy import CrossEntropy
from hinormer.training.optimiser import Optimiser


def steady(**settings):
    return Settings(**{"scheduler": "constant", "weight_decay": 0, "weight_averaging": 0} | settings)


def rates(settings, losses, skipped=0):
    """Of epochs of one step, with these validation losses, resumed after the first `skipped`."""
    optimiser, found = Optimiser([torch.nn.Parameter(torch.zeros(1))], settings, 1), []
    optimiser.resume_after(losses[:skipped])
    for loss in losses[skipped:]:
        found.append(optimiser.step())
        optimiser.end_epoch(loss)
    return found


@pytest.mark.parametrize(("reference", "decay"), [(torch.optim.Adam, 0), (torch.optim.AdamW, 0.1)])
def test_the_optimiser_is_pytorchs(reference, decay):
    ours, theirs = (torch.nn.Parameter(torch.linspace(-1, 2, 7)) for _ in range(2))
    optimiser, expected = (
        Optimiser([ours], steady(lr=0.1, weight_decay=decay), 1),
        reference([theirs], lr=0.1, weight_decay=decay),
    )
    for _ in range(5):
        expected.zero_grad()
        (ours.sin().sum() + theirs.sin().sum()).backward()
        optimiser.step()
        expected.step()
    torch.testing.assert_close(ours, theirs)


def test_the_running_average_is_swapped_in_and_out():
    weight = torch.nn.Parameter(torch.zeros(1))
    optimiser = Optimiser([weight], steady(lr=1, weight_averaging=1), steps_per_epoch=2)
    for _ in range(4):  # with a constant gradient, Adam moves by the learning rate: to 1, 2, 3, 4
        (-weight).sum().backward()
        optimiser.step()
    with optimiser.averaged():
        assert weight.item() == pytest.approx(((1 + (2 - 1) / 1.5 + 3) / 2 + 4) / 2)
    assert weight.item() == pytest.approx(4)


@given(st.sampled_from(["plateau", "cosine"]), st.integers(0, 999), st.integers(1, 89))
def test_a_resumed_schedule_goes_on_as_it_would_have(scheduler, seed, skipped):
    losses = (1 + np.random.default_rng(seed).normal(size=90).cumsum() * 1e-3).tolist()
    settings = steady(lr=1e-4, scheduler=scheduler, epochs=90)
    assert rates(settings, losses, skipped) == rates(settings, losses)[skipped:]


def test_the_plateau_schedule_drops_after_eleven_epochs_without_gain():
    assert rates(steady(lr=1, scheduler="plateau"), [1] * 13) == pytest.approx([1] * 12 + [0.1])


def test_the_cosine_schedule_warms_up_and_ends_at_zero():
    found = rates(steady(lr=1, scheduler="cosine", epochs=1010), [1] * 1010)
    assert [found[50], found[505], found[-1]] == pytest.approx([0.5, 0.5, 0], abs=1e-3)


def test_losses():
    logits, labels = torch.randn(8, 2, generator=torch.Generator().manual_seed(0)), np.eye(2, dtype=bool)[[0] * 7 + [1]]
    floats = torch.tensor(labels).float()

    def loss(multilabel, balance=0, smoothing=0):
        return CrossEntropy(
            Labelled(np.arange(8), labels),
            multilabel,
            Settings(class_balance=balance, label_smoothing=smoothing),
            "cpu",
        )

    torch.testing.assert_close(loss(False).each(logits, floats, True).mean(), F.cross_entropy(logits, floats.argmax(1)))
    torch.testing.assert_close(
        loss(True).each(logits, floats, True).mean(), F.binary_cross_entropy_with_logits(logits, floats)
    )
    smooth = loss(False, 1, smoothing=0.1)
    expected = F.cross_entropy(logits, floats, smooth.weight, reduction="none", label_smoothing=0.1)
    torch.testing.assert_close(smooth.each(logits.expand(3, 8, 2), floats, True), expected.expand(3, 8))
    assert loss(False, 1).weight.tolist() == pytest.approx([0.5 / 0.8, 0.5 / 0.2])


def test_a_rare_class_is_repeated_in_place_of_weight_and_smoothing_does_not_favour_it():
    labels = np.eye(2, dtype=bool)[[0] * 3998 + [1] * 10]
    loss = CrossEntropy(Labelled(np.arange(4008), labels), False, Settings(), "cpu")
    odds = 3999 / 11
    assert loss.weight[1] / loss.weight[0] == pytest.approx(odds**0.2 * (odds / 15) ** 0.6)
    times = np.bincount(loss.nodes)[[0, -1]]
    assert (times.tolist(), (loss.training_weight * torch.tensor(times)).tolist()) == (
        [1, 7],
        pytest.approx(loss.weight.tolist()),
    )
    assert loss.spread[1] * loss.weight[1] < 0.02 * loss.weight[0]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_seed_decides_the_result_and_the_callers_random_state_is_left_alone(small, train, preset):
    state = torch.get_rng_state()
    first = train(small, preset=preset).results.logits
    assert torch.get_rng_state().equal(state)
    torch.rand(5)
    assert (train(small, preset=preset).results.logits == first).all()
    assert (train(small, preset=preset, seed=1).results.logits != first).any()


def test_early_stopping_keeps_the_epoch_with_the_lowest_validation_loss(small, train):
    run = train(small, epochs=200, patience=4, lr=0.03, scheduler="constant")
    history, metrics = run.history(), run.metrics
    best = history.loc[history["validation_loss"].idxmin()]
    assert metrics["epochs"] == best["epoch"] + 4 == metrics["best_epoch"] + 4 < 200
    assert metrics["validation"]["macro_f1"] == best["validation_macro_f1"]
