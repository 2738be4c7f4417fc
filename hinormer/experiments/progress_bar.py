"""Progress bars on stderr, for the command line and notebooks."""

from typing import Any, Self

from hinormer.tasks import task_of
from hinormer.workspace.records import Epoch, Spec


class ProgressBar:
    """A `Progress` that draws one bar per stage. Use it as a context manager."""

    def __init__(self, shown: bool = True) -> None:
        self.shown, self.stage = shown, ""
        self.bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def __call__(self, stage: str, done: int, total: int, note: str = "") -> None:
        if not self.shown:
            return
        if stage != self.stage:
            from tqdm.auto import tqdm

            self.__exit__()
            layout = "{desc} {bar} {percentage:3.0f}% [{elapsed}<{remaining}{postfix}]" if total else "{desc}"
            self.stage, self.bar = stage, tqdm(desc=stage, total=total or None, initial=done, bar_format=layout)
        self.bar.set_postfix_str(note, refresh=False)
        self.bar.update(done - self.bar.n)

    def epoch(self, run_id: str, spec: Spec, epoch: Epoch) -> None:
        task = task_of(spec)
        score = task.headline({task.score().key: epoch.main_score})
        self(run_id, epoch.epoch, spec.settings["epochs"], f"epoch {epoch.epoch}, validation {score}")
