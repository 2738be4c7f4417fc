"""What is named, deleted, offered and found. Without a browser."""

import time
from dataclasses import replace

import pytest

import hinormer as hn
from app import listing
from app.workers import queue
from hinormer.data import NodeType, search
from hinormer.errors import RunError
from hinormer.workspace import RunFolder, cleaning, discard_import, restore_import


def test_a_deleted_run_gives_up_its_place_and_keeps_its_graph_for_a_day(home, small, train, monkeypatch):
    run = train(hn.from_tables(small, name="mine"))
    waiting = [queue.submit(run.spec, "ann") for _ in range(3)]
    waiting[0].delete(), waiting[1].discard()
    assert [job.id for job in queue.waiting(RunFolder)] == [waiting[2].id]
    queue.check_room(RunFolder, "ann")
    waiting[2].delete(), run.folder.discard(), discard_import("mine")
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 4000)
    cleaning.clean()
    RunFolder.restore(run.id), restore_import("mine")
    assert hn.open_run(run.id).explain(0).sentences()
    assert hn.load("mine").node_count == small.node_count
    monkeypatch.setattr(time, "time", lambda: now + 90_000)
    cleaning.clean()
    with pytest.raises(RunError, match="gone for good"):
        RunFolder.restore(waiting[1].id)


def test_the_list_follows_every_change_of_a_run(home, small, train, monkeypatch):
    run = train(small, seed=3)
    monkeypatch.setattr(listing, "_SECONDS_TO_SETTLE", -1)
    assert listing.runs()[run.id].name.startswith("demo · hinormer · epochs=3, hidden_dim=16, context_size=12 · seed 3")
    time.sleep(0.02)
    run.rename(" My\nrun ", "why")
    assert (listing.runs()[run.id].name, listing.runs()[run.id].note) == ("My run", "why")
    assert run.rename("").name == run.default_name
    run.delete()
    assert listing.runs() == {}


def test_an_exported_run_keeps_its_name_its_layout_and_its_source(home, small, train, tmp_path):
    run = train(small).rename("Mine")
    run.folder.set_spec(replace(run.spec, source="/data/dishes.zip"))
    run.layout("tsne", neighbours=5)
    (layout,) = (path.name for path in run.folder.path.glob("layout-*"))
    run.export(tmp_path / "sent.zip")
    run.delete()
    back = hn.import_run(tmp_path / "sent.zip")
    assert (back.name, "/data/dishes.zip" in back.note, (back.folder.path / layout).exists()) == ("Mine", True, True)


def test_a_name_is_found_in_any_order_and_the_closest_comes_first():
    nodes = NodeType("author", range(4), names=["Jiawei Hanson", "Han Jiawei Li", "Jiawei Han", "Wei Wang"])
    assert search(nodes, "Han, Jiawei") == search(nodes, "jiawei han") == [2, 1, 0]
