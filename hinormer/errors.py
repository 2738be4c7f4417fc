"""Mistakes that a user can mend. Each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from shlex import quote


class HinormerError(Exception):
    """The base of every error that is shown to the user as it is, without a traceback."""


class DataError(HinormerError):
    """A data set, file or node that cannot be found or read."""


class AmbiguityError(DataError):
    """Input that can be read in several ways. An option of the import settles it."""

    def __init__(self, problem: str, option: str, example: str) -> None:
        super().__init__(problem, option, example)
        self.problem, self.option, self.example = problem, option, example

    def __str__(self) -> str:
        flag = self.option.replace("_", "-")
        return (
            f"{self.problem} For example: --{flag} {quote(self.example)}, or {self.option}={self.example!r} in Python."
        )


class SettingsError(HinormerError):
    """An unknown model, preset or setting, or a value out of range."""


class UnfitError(SettingsError):
    """A method that cannot work on this graph."""


class DeviceError(HinormerError):
    """A device that is absent, or too small for the run."""


class RunError(HinormerError):
    """A run that cannot be found, or is in the wrong state for what was asked."""


class ImportNotice(UserWarning):
    """Something that the importer skipped, merged or finds suspect."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> str:
    """The message for a name that is not among `choices`."""
    choices = list(choices)
    close = get_close_matches(name.lower(), choices, n=1)
    guess = f" Did you mean '{close[0]}'?" if close else ""
    return f"Unknown {kind} '{name}'.{guess} Choose from: {', '.join(choices)}."


def message_of(error: BaseException) -> str:
    """What to record of a failure. Any other error than ours is a fault, and needs its type to be understood."""
    return str(error) if isinstance(error, HinormerError) else repr(error)
