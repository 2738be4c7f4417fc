"""A run's stored scores and history, as tables."""

from typing import Any

import pandas as pd

from hinormer.workspace.records import CLASS_SCORES, SCORE_NAMES
from hinormer.workspace.runs import RunFolder


def history_table(run: RunFolder) -> pd.DataFrame:
    return pd.DataFrame(run.history(), columns=run.spec.history_columns)


def score_table(metrics: dict[str, Any]) -> pd.DataFrame:
    if "popularity" in metrics:
        sets = {"validation": "validation", "test": "test", "popularity": "test, by popularity"}
        return pd.DataFrame({"links": name} | metrics[key] for key, name in sets.items()).rename(columns=SCORE_NAMES)
    names = {
        "train": "training",
        "validation": "validation",
        "test": "test",
        "majority_floor": "test, always the majority",
    }
    names |= {"plain_model": "test, logistic regression"} if "plain_model" in metrics else {}
    rows = metrics | {"test": metrics["test"] | {"pr_auc": metrics.get("pr_auc")}}
    columns = CLASS_SCORES | ({"auroc": SCORE_NAMES["auroc"]} if "auroc" in metrics["test"] else {})
    columns |= {"pr_auc": "PR-AUC"}
    table = pd.DataFrame([rows[key] for key in names], list(names.values()), list(columns), float)
    return table.rename(columns=columns).reset_index(names="nodes")


def per_class_table(metrics: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(metrics["per_class"]).rename(columns={"f1": "F1", "pr_auc": "PR-AUC", "support": "test nodes"})


def confusion_table(metrics: dict[str, Any]) -> pd.DataFrame:
    """Test nodes, by label (rows) and prediction (columns)."""
    classes = [row["class"] for row in metrics["per_class"]]
    return pd.DataFrame(metrics["confusion"], index=classes, columns=classes)
