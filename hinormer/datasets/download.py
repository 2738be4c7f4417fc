"""Fetching a data file, from the web or from a mirror folder, through one hash check."""

import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from hinormer import workspace
from hinormer.datasets.progress import Progress
from hinormer.errors import DataError


@dataclass(frozen=True)
class RemoteFile:
    path: str
    """Within a mirror, and within the workspace's downloads."""
    url: str
    sha256: str


def fetch(file: RemoteFile, progress: Progress) -> Path:
    import pooch

    local = workspace.folder("downloads") / file.path
    mirror = os.environ.get("HINORMER_DATA_MIRROR")
    source = str(Path(mirror).expanduser() / file.path) if mirror else file.url

    def copy(source: str, destination: str, _: object) -> None:
        shutil.copyfile(source, destination)

    downloader = copy if mirror else pooch.HTTPDownloader(_Meter(local.name, progress), chunk_size=1 << 16, timeout=30)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        pooch.retrieve(source, f"sha256:{file.sha256}", local.name, local.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        # pooch raises a plain ValueError for a wrong hash; the errors of `requests` are OSErrors.
        cause = (
            type(error).__name__ if isinstance(error, OSError) else "it is cut short or altered: its SHA-256 differs"
        )
        raise DataError(
            f"Could not get {local.name} from {source} ({cause}). "
            f"Download {file.url} yourself, save it as {local}, and try again."
        ) from error
    return local


class _Meter:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.stage, self.progress, self.done, self.total = f"Downloading {name}", progress, 0, 0

    def update(self, count: int) -> None:
        self.done += count
        self.progress(self.stage, min(self.done, self.total), self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass
