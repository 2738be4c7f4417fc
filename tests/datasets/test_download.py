import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from hinormer.datasets.download import RemoteFile, fetch
from hinormer.datasets.progress import silent
from hinormer.errors import DataError

CONTENT = b"graph" * 50_000


@pytest.fixture
def served(tmp_path, home, monkeypatch):
    """A file on a loopback server, and its path there."""
    monkeypatch.delenv("HINORMER_DATA_MIRROR", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    (tmp_path / "site" / "sub").mkdir(parents=True)
    (tmp_path / "site" / "sub" / "G.zip").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/sub/G.zip"
        yield RemoteFile("sub/G.zip", url, hashlib.sha256(CONTENT).hexdigest()), tmp_path / "site" / "sub" / "G.zip"
        server.shutdown()


def test_a_download_reports_progress_and_happens_once(served):
    file, origin = served
    reports = []
    assert fetch(file, lambda *report: reports.append(report)).read_bytes() == CONTENT
    assert reports[0][1] < reports[-1][1] == reports[-1][2] == len(CONTENT)
    origin.unlink()
    assert fetch(file, silent).read_bytes() == CONTENT


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("fault", ["missing", "cut short"])
def test_a_failure_says_which_file_to_put_where_and_that_works(served, home, monkeypatch, fault, mirrored):
    file, origin = served
    if mirrored:
        monkeypatch.setenv("HINORMER_DATA_MIRROR", str(origin.parents[1]))
    origin.unlink() if fault == "missing" else origin.write_bytes(CONTENT[:-1])
    with pytest.raises(DataError) as raised:
        fetch(file, silent)
    place = home / "downloads" / "sub" / "G.zip"
    assert f"Download {file.url} yourself, save it as {place}" in str(raised.value)
    assert ("SHA-256" in str(raised.value)) == (fault == "cut short")
    assert list(place.parent.iterdir()) == []
    place.write_bytes(CONTENT)
    assert fetch(file, silent) == place
