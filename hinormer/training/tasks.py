"""What a run predicts: classes or links. A task says what its model may know, how it trains, and how it is scored."""

from typing import Any, cast

import numpy as np
import torch

from hinormer.data.graph import Graph
from hinormer.data.links import SIDES, split_links
from hinormer.data.split import Labelled, Split, draw_split
from hinormer.errors import RunError
from hinormer.models.base import BaseModel
from hinormer.models.self_supervised import LinearProbe, SelfSupervised
from hinormer.tasks.evaluation.calibration import calibrate
from hinormer.tasks.evaluation.clustering import agreement
from hinormer.tasks.evaluation.links import LinkEvaluator, LinkVectors, popularity
from hinormer.tasks.evaluation.scoring import score
from hinormer.training.loop import Loop, Trainer, infer
from hinormer.training.self_supervised import SelfSupervisedTrainer, by_links, by_probe
from hinormer.workspace.files import Arrays


@torch.no_grad()
def _every_type(model: SelfSupervised) -> Arrays:
    """The embeddings of the types other than the target's."""
    others = set(range(len(model.graph.node_types))) - {model.graph.target_type}
    return {f"embeddings.{kind}": model.eval().vectors(kind).detach().cpu().numpy() for kind in others}


def trainer_for(model: BaseModel, validation: Labelled) -> Loop:
    """For classes."""
    if isinstance(model, LinearProbe):
        return SelfSupervisedTrainer(model, by_probe(model, validation))
    return Trainer(model, model.train_labels, validation, model.seed)


class Classes:
    def __init__(self, graph: Graph, seed: int, artifacts: Arrays) -> None:
        if "train" not in artifacts:
            artifacts |= vars(draw_split(graph.target, seed))
        self.graph, self.split = graph, Split(artifacts["train"], artifacts["validation"], artifacts["test"])
        self.train = self.split.train

    def trainer(self, model: BaseModel) -> Loop:
        return trainer_for(model, Labelled.of(self.graph.target, self.split.validation))

    def outputs(self, model: BaseModel) -> Arrays:
        logits, embeddings = infer(model, np.arange(len(self.graph.target_nodes)))
        if not np.isfinite(logits).all():
            raise RunError("Some predictions are not numbers. Lower lr, or rescale the features.")
        return {"logits": logits, "embeddings": embeddings} | (
            _every_type(model) if isinstance(model, LinearProbe) else {}
        )

    def scores(self, model: BaseModel, outputs: Arrays) -> dict[str, Any]:
        target, test = self.graph.target, self.split.test
        logits, settings = outputs["logits"], model.settings
        smoothing = 0 if isinstance(model, LinearProbe) else settings.label_smoothing
        calibration = calibrate(logits, target, self.split, settings.class_balance, smoothing)
        scores = score(logits, target, self.split) | vars(calibration)
        if isinstance(model, LinearProbe):
            groups = np.unique(target.labels[test], axis=0, return_inverse=True)[1]
            scores["clustering"] = agreement(outputs["embeddings"][test], groups)
        return scores


class Links:
    def __init__(self, graph: Graph, relation: str, artifacts: Arrays) -> None:
        self.split = split_links(graph, relation, artifacts.get("sides"))
        artifacts["sides"] = self.split.sides
        self.graph, self.train = self.split.graph, np.empty(0, np.int64)

    def trainer(self, model: BaseModel) -> Loop:
        own = cast(SelfSupervised, model)
        return SelfSupervisedTrainer(own, by_links(own, LinkEvaluator(self.split, "validation")))

    @torch.no_grad()
    def outputs(self, model: BaseModel) -> Arrays:
        own = cast(SelfSupervised, model).eval()
        embeddings = own.vectors(self.graph.target_type).detach().cpu().numpy()
        return {**LinkVectors(*own.scorer())._asdict(), "embeddings": embeddings, **_every_type(own)}

    def scores(self, model: BaseModel, outputs: Arrays) -> dict[str, Any]:
        """This is the only place where test links meet a model's answers, until runs are compared."""
        judges = {side: LinkEvaluator(self.split, side) for side in SIDES[1:]}
        vectors = LinkVectors(outputs["sources"], outputs["destinations"])
        return {
            **{side: judge(vectors).scores() for side, judge in judges.items()},
            "popularity": judges["test"](popularity(self.split)).scores(),
            "links": dict(zip(SIDES, np.bincount(self.split.sides).tolist(), strict=True)),
        }
