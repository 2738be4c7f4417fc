"""Models of the user's own, for this process and the workers that it starts. Nothing of them is stored with a run."""

import hashlib
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from hinormer.config import Settings
from hinormer.errors import SettingsError
from hinormer.training.catalog import BUILT_IN, METHODS, Entry

if TYPE_CHECKING:
    from hinormer.models.base import BaseModel


@dataclass(frozen=True)
class Plugin(Entry):
    classes: tuple[Any, Any] = field(default=(None, None), compare=False)
    code: bytes = field(default=b"", repr=False)
    """The two classes, as they travel to our own workers."""

    @property
    def model(self) -> type["BaseModel"]:
        return self.classes[0]

    @property
    def settings(self) -> type[Settings]:
        return self.classes[1]

    @property
    def own_code(self) -> str:
        return hashlib.sha256(self.code).hexdigest()


def register_model(name: str, model: type["BaseModel"], settings: type[Settings] | None = None) -> None:
    """Add a model to the catalog, or replace one added before. It then trains, sweeps and compares like the rest.

    `model` extends `hn.WholeGraphModel`, and `settings` `hn.NetworkSettings`, which is the default.
    """
    import cloudpickle

    from hinormer.models.base import BaseModel
    from hinormer.models.shared.settings import NetworkSettings

    settings = settings or NetworkSettings
    if not re.fullmatch(r"[a-z0-9][a-z0-9_+-]{0,39}", name) or any(name == entry.name for entry in BUILT_IN):
        raise SettingsError(f"Cannot call a model '{name}'. Use lower-case letters and digits, and no built-in name.")
    for given, base, public in ((model, BaseModel, "WholeGraphModel"), (settings, Settings, "NetworkSettings")):
        if not (isinstance(given, type) and issubclass(given, base)):
            raise SettingsError(f"{given!r} must be a class that extends hn.{public}.")
    # A worker may be unable to import the user's module, and an edit to it must count as other code.
    modules = {sys.modules.get(each.__module__) for each in (model, settings)}
    own = [module for module in modules if module and module.__name__.partition(".")[0] not in ("hinormer", "builtins")]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        code = cloudpickle.dumps((model, settings))
    finally:
        for module in own:
            with suppress(ValueError):
                cloudpickle.unregister_pickle_by_value(module)
    _add(name, model, settings, code)


def _add(name: str, model: Any, settings: Any, code: bytes) -> None:
    summary = (model.__doc__ or "A model of your own.").strip().splitlines()[0]
    plugin = Plugin(name, "your own", summary, "", "", classes=(model, settings), code=code)
    METHODS[:] = [*(entry for entry in METHODS if entry.name != name), plugin]


def packed(name: str) -> str | None:
    """A registered model as text, for `unpack` in a worker. None for a built-in one."""
    return next((e.code.hex() for e in METHODS if e.name == name and isinstance(e, Plugin)), None)


def unpack(name: str, text: str | None) -> None:
    """Only for what the process that gives us work has sent: this runs code."""
    if text is not None and text != packed(name):
        import cloudpickle

        model, settings = cloudpickle.loads(code := bytes.fromhex(text))
        _add(name, model, settings, code)
