"""Freeing the space that nothing in the workspace needs any more."""

import shutil
import time
from pathlib import Path

from hinormer.workspace import location

# What is younger may belong to something that is only now being stored.
_SECONDS_OF_GRACE = 3600


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def clean() -> int:
    """Delete the graphs that no run, experiment or data set names, and what killed processes left half written.

    Returns the bytes freed. Records are searched as text, so that a damaged or newer one still keeps its graph.
    """
    home = location.home()
    patterns = "runs/*/spec.json", "experiments/*/plan.json", "imports/*.json", "cache/*.json"
    unused = {path.stem: path for path in home.glob("graphs/[!.]*.safetensors")}
    for record in (path.read_bytes() for pattern in patterns for path in home.glob(pattern)):
        unused = {name: path for name, path in unused.items() if name.encode() not in record}
    scratch = [path for folder in ("graphs", "runs", "experiments", "runs/[!.]*") for path in home.glob(f"{folder}/.*")]
    freed = 0
    for path in (*unused.values(), *scratch):
        if time.time() - path.stat().st_mtime > _SECONDS_OF_GRACE:
            freed += _size(path)
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    return freed
