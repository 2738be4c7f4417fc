"""What a run predicts: classes or links. A task says what its model may know, how it trains, and how it is scored."""

from typing import Any, cast

import numpy as np
import torch

from hinormer.errors import RunError
from hinormer.evaluation.calibration import calibrate
from hinormer.evaluation.clustering import agreement
from hinormer.evaluation.links import LinkJudge, LinkVectors, popularity
from hinormer.evaluation.scoring import score
from hinormer.graph.graph import Graph
from hinormer.graph.links import SIDES, split_links
from hinormer.graph.split import Labelled, Split, draw_split
from hinormer.store.files import Arrays
from hinormer.training.loop import Loop, Trainer, infer
from hinormer.training.method import Method
from hinormer.training.self_taught import Probed, SelfTaught, SelfTrainer, by_links, by_probe


@torch.no_grad()
def _every_type(model: SelfTaught) -> Arrays:
    """The embeddings of the types other than the target's."""
    others = set(range(len(model.graph.node_types))) - {model.graph.target_type}
    return {f"embeddings.{kind}": model.eval().vectors(kind).detach().cpu().numpy() for kind in others}


def trainer_for(model: Method, validation: Labelled) -> Loop:
    """For classes."""
    if isinstance(model, Probed):
        return SelfTrainer(model, by_probe(model, validation))
    return Trainer(model, model.known, validation, model.seed)


class Classes:
    def __init__(self, graph: Graph, seed: int, prepared: Arrays) -> None:
        if "train" not in prepared:
            prepared |= vars(draw_split(graph.target, seed))
        self.graph, self.split = graph, Split(prepared["train"], prepared["validation"], prepared["test"])
        self.train = self.split.train

    def trainer(self, model: Method) -> Loop:
        return trainer_for(model, Labelled.of(self.graph.target, self.split.validation))

    def outputs(self, model: Method) -> Arrays:
        logits, embeddings = infer(model, np.arange(len(self.graph.target_nodes)))
        if not np.isfinite(logits).all():
            raise RunError("Some predictions are not numbers. Lower lr, or rescale the features.")
        return {"logits": logits, "embeddings": embeddings} | (_every_type(model) if isinstance(model, Probed) else {})

    def scores(self, model: Method, outputs: Arrays) -> dict[str, Any]:
        target, test = self.graph.target, self.split.test
        logits, settings = outputs["logits"], model.settings
        smoothing = 0 if isinstance(model, Probed) else settings.label_smoothing
        calibration = calibrate(logits, target, self.split, settings.class_balance, smoothing)
        scores = score(logits, target, self.split) | vars(calibration)
        if isinstance(model, Probed):
            groups = np.unique(target.labels[test], axis=0, return_inverse=True)[1]
            scores["clustering"] = agreement(outputs["embeddings"][test], groups)
        return scores


class Links:
    def __init__(self, graph: Graph, relation: str, prepared: Arrays) -> None:
        self.split = split_links(graph, relation, prepared.get("sides"))
        prepared["sides"] = self.split.sides
        self.graph, self.train = self.split.graph, np.empty(0, np.int64)

    def trainer(self, model: Method) -> Loop:
        own = cast(SelfTaught, model)
        return SelfTrainer(own, by_links(own, LinkJudge(self.split, "validation")))

    @torch.no_grad()
    def outputs(self, model: Method) -> Arrays:
        own = cast(SelfTaught, model).eval()
        embeddings = own.vectors(self.graph.target_type).detach().cpu().numpy()
        return {**own.scorer()._asdict(), "embeddings": embeddings, **_every_type(own)}

    def scores(self, model: Method, outputs: Arrays) -> dict[str, Any]:
        """This is the only place where test links meet a model's answers, until runs are compared."""
        judges = {side: LinkJudge(self.split, side) for side in SIDES[1:]}
        vectors = LinkVectors(outputs["sources"], outputs["destinations"])
        return {
            **{side: judge(vectors).scores() for side, judge in judges.items()},
            "popularity": judges["test"](popularity(self.split)).scores(),
            "links": dict(zip(SIDES, np.bincount(self.split.sides).tolist(), strict=True)),
        }
