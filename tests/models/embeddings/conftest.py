import numpy as np
import pytest
import torch

import hinormer as hn
from hinormer.data.links import find_links, split_links
from hinormer.training.catalog import find_method
from hinormer.training.pipeline import build_model


@pytest.fixture(scope="session")
def build():
    """An untrained model, with weights large enough that every term of its equations counts."""

    def built(graph, name, **changes):
        changes |= {"links": find_links(graph, changes["links"])} if "links" in changes else {}
        settings = find_method(name).settings.resolve("default", "", {"hidden_dim": 8} | changes)
        graph = split_links(graph, changes["links"]).graph if "links" in changes else graph
        model = build_model(graph, graph.target.train, name, settings, 0, torch.device("cpu"), {})
        generator = torch.Generator().manual_seed(0)
        for parameter in model.parameters():
            parameter.data = 0.5 * torch.randn(parameter.shape, generator=generator)
        return model

    return built


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def triangle():
    """Authors 0 to 2, papers 3 to 5 and venues 6 and 7. Authors 0 and 1 also know each other."""
    node_types = [hn.NodeType("author", range(3)), hn.NodeType("paper", range(3)), hn.NodeType("venue", range(2))]
    edge_types = [
        hn.EdgeType("author", "wrote", "paper", [[0, 1, 1, 2, 0], [0, 0, 1, 2, 1]]),
        hn.EdgeType("paper", "in", "venue", [[0, 1, 2], [0, 1, 1]]),
        hn.EdgeType("author", "knows", "author", [[0], [1]]),
    ]
    return hn.Graph("triangle", node_types, edge_types, hn.Target.unlabelled(node_types[0]))
