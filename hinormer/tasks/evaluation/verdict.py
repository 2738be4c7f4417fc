"""A run beside the plain model, in words. Neither is called better unless the contest was fair and the gap is real."""

from collections.abc import Mapping
from typing import Any

from hinormer.tasks.scores import Score

_UNEQUAL = {
    "own_columns": "this run does not read the rows' own columns",
    "linked_columns": "only this run reads the linked tables' columns",
    "further_links": "only this run follows links between other tables",
    "sampled": "{model} is fitted to only {training_rows:,} of the rows",
}


def against_plain_model(metrics: Mapping[str, Any], score: Score, model: str) -> str:
    plain, inputs = metrics["plain_model"], "each row's own columns and direct links"
    if "gap" not in plain:
        verdict = "This run holds no test of whether that gap is luck. Train it again to get one."
    elif unequal := [*plain["unequal_inputs"], *["sampled"] * plain["sampled"]]:
        reasons = ", and ".join(_UNEQUAL[name] for name in unequal).format(**plain, model=model)
        verdict = f"Their inputs differ, so this does not say which model is better: {reasons}."
    else:
        inputs, verdict = "the same columns and split", _judged(plain["gap"], score, model)
    theirs, ours = (score.text(each[score.key]) for each in (plain, {**metrics, **metrics["test"]}))
    return f"{model.capitalize()} on {inputs} has a test {score.name} of {theirs}, against this run's {ours}. {verdict}"


def against_trees(metrics: Mapping[str, Any], score: Score) -> str:
    theirs, ours = (score.text(each[score.key]) for each in (metrics["trees"], {**metrics, **metrics["test"]}))
    if (gap := metrics["trees"]["gap"]) and gap["low"] == gap["high"] == 0:
        return ""  # this run is those trees
    said = f"Boosted trees on automatic aggregates have a test {score.name} of {theirs}, against this run's {ours}."
    return f"{said} {_judged(gap, score, 'the model trees')}"


def _judged(gap: dict[str, Any] | None, score: Score, model: str) -> str:
    if gap is None:
        return "The test set is too small to tell the two apart."
    low, high = sorted(score.merit(gap[end]) for end in ("low", "high"))
    lead = f"{score.cell(low, '+', 1)} to {score.cell(high, '+', 1)}{' points' * score.percent}"
    interval = f"95% interval of this run's lead: {lead}"
    if low <= 0 <= high:
        return f"The gap could be luck ({interval})."
    return f"So {'this run' if low > 0 else model} does better here ({interval})."
