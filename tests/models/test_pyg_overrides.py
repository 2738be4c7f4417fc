"""Our quicker layers override methods that PyTorch Geometric does not promise to keep."""

from inspect import isfunction

import pytest

import hinormer as hn
from hinormer.nn import pyg_layers


@pytest.mark.parametrize("model", ["gcn", "gat", "rgcn", "han", "hgt"])
def test_pyg_still_has_and_calls_each_method_that_we_override(model, small, monkeypatch):
    layer = getattr(pyg_layers, f"{model.upper()}Layer")
    # Once a layer has been built, PyG adds aliases and generated methods to its class.
    ours = (own for own in vars(layer).values() if isfunction(own) and own.__module__ == pyg_layers.__name__)
    overrides = {own.__name__: own for own in ours if own.__name__ != "__init__"}
    called = set()

    def watched(name):
        return lambda *args, **kwargs: (called.add(name), overrides[name](*args, **kwargs))[1]

    for name in overrides:
        assert hasattr(layer.__bases__[-1], name)
        monkeypatch.setattr(layer, name, watched(name))
    hn.train(small, model, epochs=1, hidden_dim=16, device="cpu", progress=False)
    assert called == set(overrides) != set()
