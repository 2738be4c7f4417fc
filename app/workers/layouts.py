"""Layouts, computed outside the server: UMAP compiles for a minute at first, and two at once can abort a process."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import psutil

from app.workers.loop import serve, watch_parent
from hinormer import workspace
from hinormer.errors import HinormerError, RunError
from hinormer.explain import Layout
from hinormer.workspace import RunFolder, files

_MOST_WAITING = 16


def request(run: RunFolder, layout: Layout, vectors: np.ndarray) -> np.ndarray | None:
    """The points if they are ready. Otherwise None, and they are asked for."""
    points, result = layout.stored(run, vectors), layout.file(run, vectors)
    if points is None:
        if result.with_suffix(".failed").exists():
            raise RunError(f"This layout failed: {files.read_json(result.with_suffix('.failed'))}. Try other settings.")
        path = _request_file(run, result)
        if not path.exists():
            files.write_arrays(
                path, {"vectors": vectors, "job": files.as_array({"run": run.id, "layout": asdict(layout)})}
            )
    return points


def settled(run: RunFolder, layout: Layout, vectors: np.ndarray) -> bool:
    """Whether a request is no longer waiting: it is done, has failed or was dropped."""
    return not _request_file(run, layout.file(run, vectors)).exists()


def _request_file(run: RunFolder, result: Path) -> Path:
    return workspace.folder("layouts") / f"{run.id}.{result.name}"


def serve_one() -> bool:
    """Compute the newest request, which is the one that somebody is looking at. False if there is none."""
    paths = sorted(workspace.folder("layouts").glob("[!.]*"), key=lambda path: -path.stat().st_mtime_ns)
    if not paths:
        return False
    try:
        with suppress(HinormerError, FileNotFoundError):  # the run was deleted meanwhile
            arrays = files.read_arrays(paths[0])
            job, vectors = files.from_array(arrays["job"]), arrays["vectors"]
            run, layout = RunFolder.named(job["run"]), Layout(**job["layout"])
            failure = layout.file(run, vectors).with_suffix(".failed")
            try:
                layout.points(run, vectors)
            except Exception as error:
                files.write_json(failure, repr(error))
    finally:
        for path in [paths[0], *paths[_MOST_WAITING:]]:
            path.unlink(missing_ok=True)
    return True


def main(parent_id: int) -> None:
    orphaned = watch_parent(parent_id, leave_at_once=True)  # nobody is left to look at them
    # Compiling UMAP must not slow down training or the pages.
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    Layout().compute(np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32))
    serve("layouts", serve_one, orphaned)
