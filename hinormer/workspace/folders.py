"""What the folders of runs and of experiments share: an id, a status and a lock.

Whoever works on one holds its lock, so one that is marked as running and whose lock is free was interrupted.
"""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

from filelock import FileLock, Timeout

from hinormer.errors import DataError, HinormerError, RunError, message_of
from hinormer.workspace import files, location, trash
from hinormer.workspace.records import HOST, MAX_NAME, MAX_NOTE, Label, State, Status

_ID = re.compile(r"[a-z0-9-]{1,64}")


class JobFolder:
    noun: ClassVar[str]
    """`run` or `experiment`. Its plural names the workspace's folder and the command that lists them."""
    record_name: ClassVar[str]
    """The file that says what is to be done."""

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self.title = f"{self.noun.capitalize()} {self.id}"
        self.record_file, self.status_file = path / self.record_name, path / "status.json"
        self.cancel_file, self.label_file = path / "cancel", path / "label.json"

    @property
    def created_at(self) -> str:
        raise NotImplementedError

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(location.folder(f"{cls.noun}s") / name)

    @classmethod
    def queue_folder(cls) -> Path:
        return location.folder(f"queue/{cls.noun}s")

    @property
    def queue_file(self) -> Path:
        """It exists while the job is left to a worker of the app."""
        return self.queue_folder() / self.id

    @classmethod
    def fresh(cls, name: str) -> Self:
        """One with a new id. It does not exist yet."""
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:24].strip("-") or cls.noun
        return cls.named(f"{stem}-{secrets.token_hex(3)}")

    @property
    def owner(self) -> str:
        with suppress(DataError):
            return str(files.read_json(self.path / "owner.json"))
        return HOST

    def set_owner(self, owner: str) -> None:
        if owner != HOST:
            files.write_json(self.path / "owner.json", owner)

    @property
    def label(self) -> Label:
        with suppress(DataError, KeyError, TypeError):
            stored = files.read_json(self.label_file)
            return Label(str(stored["name"])[:MAX_NAME], str(stored["note"])[:MAX_NOTE])
        return Label()

    def set_label(self, name: str | None = None, note: str | None = None) -> None:
        """None leaves that part as it is."""
        if not self.path.exists():
            raise RunError(f"{self.title} has been deleted.")
        old = self.label
        new = Label(old.name if name is None else " ".join(name.split()), old.note if note is None else note.strip())
        if len(new.name) > MAX_NAME or len(new.note) > MAX_NOTE:
            raise RunError(f"A name has at most {MAX_NAME} characters, and a note {MAX_NOTE:,}. Shorten it.")
        files.write_json(self.label_file, asdict(new))

    @classmethod
    @contextmanager
    def _created(cls, name: str, record: dict[str, Any]) -> Iterator[Self]:
        while True:
            folder = cls.fresh(name)
            with suppress(FileExistsError):
                folder.path.mkdir()
                break
        with folder.claimed():
            folder.set_state(Status.RUNNING)
            files.write_json(folder.record_file, record)
            yield folder

    @contextmanager
    def _record(self, supported: int) -> Iterator[dict[str, Any]]:
        """Yields the record, and reports a block that cannot make sense of it."""
        stored = files.read_json(self.record_file)
        try:
            files.check_version(stored["format_version"], supported, self.title)
            yield stored
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(
                f"The {self.record_name} of {self.noun} {self.id} is damaged. Restore it, or delete the {self.noun}."
            ) from error

    def set_state(self, status: Status, message: str = "") -> None:
        files.write_json(self.status_file, {"status": status, "message": message})

    def fail(self, error: Exception) -> None:
        with suppress(DataError):  # on a full disk: it then shows as interrupted
            self.set_state(Status.FAILED, message_of(error))

    def _stored_state(self) -> State:
        try:
            stored = files.read_json(self.status_file)
            return State(Status(stored["status"]), stored["message"])
        except (DataError, KeyError, TypeError, ValueError):
            return State(Status.FAILED, "Its status.json is missing or damaged.")

    def state(self) -> State:
        state = self._stored_state()
        if state.status is not Status.RUNNING:
            return state
        with _gate(), suppress(Timeout), self._lock():
            # Read again: it may have ended properly a moment ago.
            state = self._stored_state()
            return State(Status.INTERRUPTED) if state.status is Status.RUNNING else state
        return state

    def _lock(self) -> FileLock:
        # Outside the folder, which Windows could not delete with a locked file in it.
        return FileLock(location.folder("locks") / f"{self.id}.{self.noun}", blocking=False)

    @contextmanager
    def claimed(self) -> Iterator[Status]:
        """Be the only one who changes it. Yields its status."""
        lock = self._lock()
        try:
            with _gate():
                lock.acquire()
        except Timeout:
            raise RunError(f"{self.title} is training. Wait for it, or cancel it first.") from None
        try:
            if not self.path.exists():
                raise RunError(f"{self.title} has been deleted.")
            status = self._stored_state().status
            yield Status.INTERRUPTED if status is Status.RUNNING else status
        finally:
            lock.release()

    @contextmanager
    def claimed_to_resume(self) -> Iterator[None]:
        with self.claimed() as status:
            self._check_resumable(status)
            self.cancel_file.unlink(missing_ok=True)
            yield

    def _check_resumable(self, status: Status) -> None:
        """Raise if there is a reason not to go on."""

    def cancel(self) -> None:
        """Take it off the queue, or ask whoever trains it to stop after this epoch and keep the best weights."""
        try:
            with self.claimed() as status:
                if status is Status.QUEUED:
                    self.set_state(Status.CANCELLED)
                    self.queue_file.unlink(missing_ok=True)
                    return
        except RunError:
            if not self.path.exists():
                raise
            self.cancel_file.touch()
            return
        raise RunError(f"{self.title} is {status}, so there is nothing to cancel.")

    def delete(self) -> None:
        with self.claimed():
            self.queue_file.unlink(missing_ok=True)
            # Renamed first, so that a half-deleted folder is never listed.
            shutil.rmtree(self.path.rename(self.path.with_name(f".{self.id}-{time.time_ns()}")))

    def discard(self) -> None:
        """Delete it in a way that `restore` undoes. One that was queued comes back as stopped."""
        with self.claimed() as status:
            if status is Status.QUEUED:
                self.set_state(Status.CANCELLED)
            self.queue_file.unlink(missing_ok=True)
            trash.remove(trash.place_of(self.path))  # an imported run can be deleted twice
            trash.put(self.path)

    @classmethod
    def in_trash(cls, name: str) -> Self | None:
        place = trash.place_of(cls.named(name).path) if _ID.fullmatch(name) else None
        return cls(place) if place and place.is_dir() else None

    @classmethod
    def restore(cls, name: str) -> None:
        if cls.exists(name):  # it was undone in another tab
            return
        if not cls.in_trash(name):
            raise RunError(f"The {cls.noun} {name} is gone for good.")
        trash.take_back(cls.named(name).path)

    @classmethod
    def listed(cls) -> list[Self]:
        """Those that can be read, newest first."""
        readable = []
        for path in location.folder(f"{cls.noun}s").iterdir():
            if path.name[0] != ".":
                with suppress(HinormerError):
                    folder = cls(path)
                    readable.append((folder.created_at, folder))
        return [folder for _, folder in sorted(readable, key=lambda pair: pair[0], reverse=True)]

    @classmethod
    def exists(cls, text: str) -> bool:
        name = text.strip().lower()
        return bool(_ID.fullmatch(name)) and cls.named(name).path.is_dir()

    @classmethod
    def find(cls, text: str) -> Self:
        """The one with this id, in any letter case."""
        name = text.strip().lower()
        if cls.exists(name):
            return cls.named(name)
        ids = [folder.id for folder in cls.listed()]
        close = ([other for other in ids if name in other] or ids)[:3]
        hint = f"Did you mean {' or '.join(close)}? `hinormer {cls.noun}s` lists them all."
        raise RunError(f"There is no {cls.noun} '{text}' in {location.home()}. {hint if close else 'Train one first.'}")


def _gate() -> FileLock:
    """Held around every try at a lock, so that one reader's brief look is not taken for training by another."""
    return FileLock(location.folder("locks") / "gate", poll_interval=0.002)
