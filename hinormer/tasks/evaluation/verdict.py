"""A run beside the plain model, in words. Neither is called better unless the contest was fair and the gap is real."""

from typing import Any

from hinormer.workspace.records import SCORE_NAMES

_UNEQUAL = {
    "own_columns": "this run does not read the rows' own columns",
    "linked_columns": "only this run reads the linked tables' columns",
    "further_links": "only this run follows links between other tables",
    "sampled": "logistic regression is fitted to only {training_rows:,} of the rows",
}


def telling_score(metrics: dict[str, Any]) -> str:
    """The key of the score that tells two models apart best."""
    if metrics["has_rare_class"] and metrics["pr_auc"] is not None and metrics["majority_floor"]["micro_f1"] > 0.9:
        return "pr_auc"  # Micro-F1 is near 100% for anyone
    return "auroc" if "auroc" in metrics["test"] else "micro_f1"


def against_plain_model(metrics: dict[str, Any]) -> str:
    """Empty for a run on a graph that came from no tables."""
    if not (plain := metrics.get("plain_model")):
        return ""
    key, inputs = telling_score(metrics), "each row's own columns and direct links"
    if "gap" not in plain:
        verdict = "This run holds no test of whether that gap is luck. Train it again to get one."
    elif unequal := [*plain["unequal_inputs"], *["sampled"] * plain["sampled"]]:
        reasons = ", and ".join(_UNEQUAL[name] for name in unequal).format(**plain)
        verdict = f"Their inputs differ, so this does not say which model is better: {reasons}."
    else:
        inputs, verdict = "the same columns and split", _judged(plain["gap"])
    name, ours = (SCORE_NAMES | {"pr_auc": "PR-AUC"})[key], (metrics | metrics["test"])[key]
    figures = f"a test {name} of {plain[key]:.1%}, against this run's {ours:.1%}"
    return f"Logistic regression on {inputs} has {figures}. {verdict}"


def _judged(gap: dict[str, Any] | None) -> str:
    if gap is None:
        return "The test set is too small to tell the two apart."
    interval = f"95% interval of this run's lead: {100 * gap['low']:+z.1f} to {100 * gap['high']:+z.1f} points"
    if gap["low"] <= 0 <= gap["high"]:
        return f"The gap could be luck ({interval})."
    return f"So {'this run' if gap['low'] > 0 else 'logistic regression'} does better here ({interval})."
