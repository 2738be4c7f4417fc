"""What runs and experiments are called."""

from typing import Self

from hinormer.workspace.folders import JobFolder
from hinormer.workspace.records import in_local_time


class Named:
    folder: JobFolder

    @property
    def title(self) -> str:
        """Its data, its model and what was changed."""
        raise NotImplementedError

    @property
    def default_name(self) -> str:
        return f"{self.title} · {in_local_time(self.folder.created_at)}"

    @property
    def name(self) -> str:
        return self.folder.label.name or self.default_name

    @property
    def note(self) -> str:
        return self.folder.label.note

    def rename(self, name: str | None = None, note: str | None = None) -> Self:
        """An empty name brings back the default one. The id never changes."""
        self.folder.set_label(name, note)
        return self
