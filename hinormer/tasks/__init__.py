"""What a run predicts, and how that is scored."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.tasks.evaluation.clustering import k_means
    from hinormer.tasks.evaluation.metrics import decide
    from hinormer.tasks.evaluation.verdict import against_plain_model
else:
    __getattr__, __dir__ = lazy_names(__name__)
