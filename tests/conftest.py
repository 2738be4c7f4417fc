import json
import os
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import settings

import hinormer as hn
from hinormer import workspace
from hinormer.cli.main import main
from hinormer.data.graph import EdgeType, Graph, NodeType, Target
from hinormer.experiments.pools.local import LocalPool

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")
    if item.get_closest_marker("real_data") and not os.environ.get("HINORMER_DATA_MIRROR"):
        pytest.skip("HINORMER_DATA_MIRROR is not set")


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    """No test touches the user's own workspace."""
    path = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HINORMER_HOME", str(path))
        yield path


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty workspace."""
    monkeypatch.setenv("HINORMER_HOME", str(tmp_path / "my wörkspace"))
    return tmp_path / "my wörkspace"


@pytest.fixture(scope="session")
def small():
    return hn.generate_demo(200, labelled=0.6)


@pytest.fixture(scope="session")
def priced():
    """Homes whose price follows from their size and their street, which only the neighbours' prices tell."""
    rng, count = np.random.default_rng(0), 400
    size, street = rng.normal(size=count), rng.integers(20, size=count)
    price = 500 + 60 * size + rng.normal(0, 80, 20)[street] + rng.normal(0, 15, count)
    homes = NodeType("home", range(count), features=size[:, None])
    lies_in = EdgeType("home", "in", "street", np.stack([np.arange(count), street]))
    target = Target("home", [], price, False, range(280), range(280, 390), quantity="price")
    return Graph("homes", [homes, NodeType("street", range(20))], [lies_in], target)


@pytest.fixture(scope="session")
def priced_run(priced, train):
    return train(priced, epochs=20)


@pytest.fixture(scope="session")
def train(quick):
    """`hn.train`, small and quiet unless told otherwise."""
    return lambda graph, **settings: hn.train(graph, **quick | settings)


@pytest.fixture(scope="session")
def run(small, train):
    return train(small, layers=2, epochs=8)


@pytest.fixture(scope="session")
def quick():
    return {"epochs": 3, "hidden_dim": 16, "context_size": 12, "device": "cpu", "progress": False}


@pytest.fixture(scope="session")
def experiments(small, quick, shared_home):
    """One finished experiment of each kind, in the shared workspace."""
    assert workspace.home() == shared_home
    vary = {"beta": [0, 1], "heads": [1, 2]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalPool, "width", lambda *_: 1)  # one trial at a time, so that the search is repeatable
        patch.setenv("OMP_NUM_THREADS", "1")
        search = hn.search(small, 24, **quick | {"epochs": 6})
    return {
        "grid": hn.sweep(small, vary, repeat=2, **quick),
        "apart": hn.sweep(small, vary, crossed=False, **quick),
        "search": search,
        "ablation": hn.reproduce("ablation", [small], repeat=2, **quick),
    }


@pytest.fixture(scope="session")
def awkward():
    """Ten oddly named node types, no features, same-type and parallel edges, a hub, isolated nodes, several labels."""
    rng, count = np.random.default_rng(0), 120
    labels = rng.random((count, 3)) < 0.4
    names = ["type", "a.b", "with space", "training", *(f"t{n}" for n in range(4)), "empty"]
    node_types = [
        *(NodeType(name, range(0 if name == "empty" else 50)) for name in names),
        NodeType("item", range(count)),
    ]
    linked = np.arange(5, count)

    def links(name, end, ends):
        return EdgeType("item", name, end, np.stack([linked, ends]))

    edge_types = [
        links("tagged", "type", labels[linked] @ [1, 2, 4]),
        links("also tagged", "type", rng.integers(50, size=len(linked))),
        links("cites", "item", rng.choice(linked, len(linked))),
        links("hub", "a.b", linked * 0),
        *(links("has", name, rng.integers(40, size=len(linked))) for name in names[2:7]),
        EdgeType("item", "nothing", "empty", np.empty((2, 0), int)),
    ]
    even, odd = np.arange(0, count, 2), np.arange(1, count - 10, 2)
    return Graph("awkward", node_types, edge_types, Target("item", list("xyz"), labels, True, even, odd))


HOSTILE = "<b>x</b> **y** ![i](http://127.0.0.1:9/i) $z$ :smile: &amp;"


@pytest.fixture(scope="session")
def markup():
    return HOSTILE


@pytest.fixture(scope="session")
def marked_up(small):
    """Every name holds HTML and Markdown, short enough to survive in chart labels, and the first dish holds more."""
    renamed = {name: f"<i>{name[:4]}</i>*_*" for name in small.type_names}
    node_types = [
        replace(
            nodes, name=renamed[nodes.name], names=[HOSTILE, *(f"<b>{n}</b> **{t}**" for n in range(1, len(nodes)))]
        )
        for t, nodes in enumerate(small.node_types)
    ]
    edge_types = [
        replace(edges, source=renamed[edges.source], target=renamed[edges.target]) for edges in small.edge_types
    ]
    target = replace(small.target, node_type=renamed["dish"], classes=[f"=<u>{n}</u> `c`" for n in range(6)])
    return Graph("</script><b>g</b>", node_types, edge_types, target)


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture
def hgb_files():
    """A tiny HGB data set: six books with features, and two shelves without."""
    return {
        "node.dat": "".join(f'{n}\tBook "{n}" é\t0\t{n},0.5\n' for n in range(6)) + "6\t\t1\n7\t#top\t1\n",
        "link.dat": "".join(f"{n}\t{6 + n % 2}\t0\t1.0\n{6 + n % 2}\t{n}\t1\t1.0\n" for n in range(6))
        + "0\t1\t2\t1.0\n",
        "label.dat": "".join(f"{n}\t\t0\t{n % 2}\n" for n in range(4)),
        "label.dat.test": "4\t\t0\t0\n5\t\t0\t1\n",
        "info.dat": '{"node.dat": {"node type": {"0": "book", "1": "shelf"}, "size": NaN}, '
        '"label.dat": {"node type": {"0": {"0": "even", "1": "odd"}}}}',
    }


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["hinormer", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        assert not (code and out)
        return err if code else json.loads(out) if "--json" in words else out

    return call
