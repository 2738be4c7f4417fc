"""How slow work reports to whichever face started it."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and of how much (0 where that is unknown)."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""
