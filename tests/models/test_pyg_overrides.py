"""Our quicker layers override methods that PyTorch Geometric does not promise to keep."""

from inspect import isfunction

import pytest

import hinormer as hn
from hinormer.nn import pyg_layers


@pytest.mark.parametrize("model", ["gcn", "gat", "rgcn", "han", "hgt"])
def test_pyg_still_has_and_calls_each_method_that_we_override(model, small, monkeypatch):
    layer = getattr(pyg_layers, f"{model.upper()}Layer")
    overrides = {
        name: own for name, own in vars(layer).items() if isfunction(own) and own.__name__ == name != "__init__"
    }
    called = set()

    def watched(name):
        return lambda *args, **kwargs: (called.add(name), overrides[name](*args, **kwargs))[1]

    for name in overrides:
        assert hasattr(layer.__bases__[-1], name)
        monkeypatch.setattr(layer, name, watched(name))
    hn.train(small, model, epochs=1, hidden_dim=16, device="cpu", progress=False)
    assert called == set(overrides) != set()
