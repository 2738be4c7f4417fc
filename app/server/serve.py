"""What `hinormer app` runs."""

import os
import socket
import sys
import threading
from importlib import import_module
from pathlib import Path

_APP = Path(__file__).resolve().parents[1]

_SHARED_PORT, _SHARED_UPLOAD_MB = 8501, 50


def serve(port: int | None, browser: bool, host: str | None = None) -> None:
    sys.path.insert(0, str(_APP.parent))
    from streamlit import net_util
    from streamlit.web.cli import main

    from app.server import workers
    from hinormer.experiments.pools import SHARING_CORES

    # A flag outranks the environment, where another project's STREAMLIT_SERVER_ADDRESS could open the app to all.
    flags = [f"--server.address={host or '127.0.0.1'}", "--browser.gatherUsageStats=false"]
    flags += _share(host, port := port or _SHARED_PORT) if host else []
    flags += [f"--server.port={port}"] if port else []
    flags += [] if browser and not host else ["--server.headless=true"]
    os.environ.update(SHARING_CORES | dict(os.environ))
    # To judge a request from a foreign origin, Streamlit would ask outside hosts for this machine's addresses.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    for kind in ("training", "layouts"):
        workers.ensure(kind)
    threading.Thread(target=workers.supervise, daemon=True).start()
    _preload()
    if host:  # visitors' pages run side by side, and each one's threads would wait for the others'
        import_module("torch").set_num_threads(1)
    main(["run", str(_APP / ("shared.py" if host else "main.py")), *flags], prog_name="streamlit")


def _preload() -> None:
    """Before the first visitor comes, so that no page waits for an import."""
    import sklearn.cluster
    import sklearn.metrics  # noqa: F401

    from hinormer import plots  # noqa: F401
    from hinormer.experiments import experiment_in  # noqa: F401
    from hinormer.explain import Explanation  # noqa: F401
    from hinormer.training import pipeline  # noqa: F401


def _share(host: str, port: int) -> list[str]:
    """Make the keys and print the links. Returns the server's further flags."""
    import psutil

    from app.server import gate
    from hinormer.errors import SettingsError

    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise SettingsError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Give 0.0.0.0 or an address "
            "of this machine, and a free --port."
        ) from None
    gate.KEYS[:] = [keys := gate.Keys.kept()]
    own = [a.address for card in psutil.net_if_addrs().values() for a in card if a.family == socket.AF_INET]
    names = (
        sorted(own, key=lambda name: name.startswith("127."))
        if host in ("0.0.0.0", "::")
        else [f"[{host}]" if ":" in host else host]
    )
    lines = [f"For visitors: http://{name}:{port}/?key={keys.visitor}" for name in names[: max(1, len(names) - 1)]]
    lines += [f"For you alone: http://{names[-1]}:{port}/?key={keys.host}", "The connection is not encrypted."]
    sys.stdout.write("\n".join([*lines, ""]))
    sys.stdout.flush()
    # Any name may lead here: one that was bound to this address by a trick has no cookie.
    return [
        "--server.allowedHosts=*",
        f"--server.maxUploadSize={_SHARED_UPLOAD_MB}",
        "--client.showErrorDetails=none",
        "--logger.hideWelcomeMessage=true",
    ]
