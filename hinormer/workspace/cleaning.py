"""Freeing the space that nothing in the workspace needs any more."""

import time
from pathlib import Path

from hinormer.workspace import location, trash

# What is younger may belong to something that is only now being stored.
_SECONDS_OF_GRACE = 3600


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _records(home: Path, pattern: str) -> list[Path]:
    """What can still be taken back out of the trash keeps its graph too."""
    return [*home.glob(pattern), *home.glob(f"trash/{pattern}")]


def clean() -> int:
    """Delete the graphs that no run, experiment or data set names, and what killed processes left half written.

    Returns the bytes freed. Records are searched as text, so that a damaged or newer one still keeps its graph.
    """
    home = location.home()
    patterns = "runs/*/spec.json", "experiments/*/plan.json", "imports/*.json", "cache/*.json"
    freed = 0
    for path in trash.expired():
        freed += _size(path)
        trash.remove(path)
    unused = {path.stem: path for path in home.glob("graphs/[!.]*.safetensors")}
    for record in (path.read_bytes() for pattern in patterns for path in _records(home, pattern)):
        unused = {name: path for name, path in unused.items() if name.encode() not in record}
    scratch = [path for folder in ("graphs", "runs", "experiments", "runs/[!.]*") for path in home.glob(f"{folder}/.*")]
    for path in (*unused.values(), *scratch):
        if time.time() - path.stat().st_mtime > _SECONDS_OF_GRACE:
            freed += _size(path)
            trash.remove(path)
    return freed
