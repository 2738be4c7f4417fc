"""One server for a class: its gate, and who may change what."""

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from app.server import gate


@pytest.fixture
def keys(monkeypatch):
    monkeypatch.setattr(gate, "KEYS", [gate.Keys()])
    return gate.KEYS[0]


@pytest.fixture
def browser(keys):
    return lambda: TestClient(gate.Gate(PlainTextResponse("inside")))


def test_nothing_gets_in_without_a_key(browser, keys):
    stranger = browser()
    for path in ("/", "/media/x.csv", "/_stcore/health", "/?key=", "/?key=é", f"/?key={keys.visitor[:-1]}"):
        assert stranger.get(path).status_code == 403
    assert stranger.put("/_stcore/upload_file/a/b").status_code == 403
    with pytest.raises(WebSocketDisconnect), stranger.websocket_connect(f"/_stcore/stream?key={keys.visitor}"):
        pass


def test_a_key_gives_each_browser_its_own_lasting_identity_and_leaves_the_url(browser, keys):
    ann, bob, host = browser(), browser(), browser()
    answer = ann.get(f"/learn?step=3&key={keys.visitor}")
    assert (answer.text, answer.url.raw_path) == ("inside", b"/learn?step=3")
    assert bob.get("/", params={"key": keys.visitor.upper().replace("-", " ")}).text == "inside"
    assert host.get(f"http://testserver//elsewhere.invalid?key={keys.host}").url.host == "testserver"
    assert [keys.is_host(client.cookies) for client in (ann, bob, host)] == [False, False, True]
    before = gate.identity(ann.cookies)
    ann.get(f"/?key={keys.visitor}")
    assert before == gate.identity(ann.cookies) != gate.identity(bob.cookies)
    assert gate.Keys().accepted(keys.host) is None


def test_the_host_stays_the_host_the_form_keeps_the_view_and_keys_outlive_a_restart(browser, keys, home):
    host = browser()
    assert 'name="run" value="a&quot;b"' in host.get('/runs?run=a"b').text
    for key in (keys.host, keys.visitor):
        host.get(f"/?key={key}")
    assert keys.is_host(host.cookies)
    assert gate.Keys.kept() == gate.Keys.kept() != keys
