import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from hinormer.tasks.evaluation import metrics


@given(st.integers(0, 9999), st.integers(2, 40))
def test_single_label_scores_are_scikit_learns(seed, count):
    guess, truth = np.random.default_rng(seed).integers(5, size=(2, count))
    predicted, true = np.eye(5, dtype=bool)[[guess, truth]]
    assert [*metrics.summary(predicted, true).values()] == pytest.approx(
        [sklearn.f1_score(truth, guess, average=a) for a in ("micro", "macro")]
    )
    assert metrics.confusion(predicted, true) == sklearn.confusion_matrix(truth, guess, labels=range(5)).tolist()
    ours = [
        [row[key] for row in metrics.per_class(predicted, true, np.zeros(5), "abcde")]
        for key in ("precision", "recall", "f1", "support")
    ]
    np.testing.assert_allclose(
        ours, sklearn.precision_recall_fscore_support(truth, guess, labels=range(5), zero_division=0)
    )


@given(st.integers(0, 9999))
def test_multi_label_scores_are_scikit_learns(seed):
    logits, noise = np.random.default_rng(seed).normal(size=(2, 50, 4))
    expected = [sklearn.f1_score(noise > 0, logits > 0, average=average) for average in ("micro", "macro")]
    assert [*metrics.summary(metrics.decide(logits, True), noise > 0).values()] == pytest.approx(expected)


def test_the_majority_floor_takes_its_class_from_the_training_set():
    train, test = np.eye(2, dtype=bool)[[0, 0, 1]], np.eye(2, dtype=bool)[[0, 1, 1, 1]]
    assert metrics.majority_floor(train, test, False) == pytest.approx({"micro_f1": 0.25, "macro_f1": 0.2})


@given(st.integers(0, 9999))
def test_auroc_is_scikit_learns_also_with_ties(seed):
    scores, true = np.random.default_rng(seed).integers(6, size=30), np.arange(30) < 7
    assert metrics.roc_auc_score(true, scores) == pytest.approx(sklearn.roc_auc_score(true, scores))


@given(st.integers(0, 9999))
def test_average_precision_is_scikit_learns_also_with_ties(seed):
    rng = np.random.default_rng(seed)
    logits, true = rng.integers(6, size=(30, 3)).astype(float), rng.random((30, 3)) < [0.3, 0.6, 0]
    true[0, :2] = True
    expected = [*sklearn.average_precision_score(true[:, :2], logits[:, :2], average=None), np.nan]
    assert metrics.average_precisions(logits, true, multilabel=True) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("name", ["mean_absolute_error", "root_mean_squared_error", "r2_score"])
def test_a_numbers_scores_are_scikit_learns_also_for_constant_labels(name):
    true, predicted = np.random.default_rng(0).lognormal(size=(2, 30, 1))
    for pair in ((true, predicted), (true * 0, predicted), (true * 0, true * 0)):
        assert getattr(metrics, name)(*pair) == pytest.approx(getattr(sklearn, name)(*pair))
