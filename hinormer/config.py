"""Settings. One definition gives the validation, the help, the app's widgets and the stored spec."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hinormer.errors import SettingsError, unknown

if TYPE_CHECKING:
    from hinormer.data.graph import Graph

NO_LINKS = "none"


def setting(
    default: Any, group: str, help_text: str, options: Sequence[Any] = (), tuned: bool = False, **limits: Any
) -> Any:
    """A field. `options` are the stops of its slider; any value within `limits` is allowed.

    A search that is not told what to vary takes the `tuned` ones.
    """
    extra: Any = {"group": group, "options": [*options], "tuned": tuned}
    return Field(default, description=help_text, json_schema_extra=extra, **limits)


@dataclass(frozen=True)
class SettingInfo:
    key: str
    group: str
    help: str
    kind: Literal["switch", "choice", "number", "text"]
    options: Sequence[Any]
    tuned: bool

    def stops(self, *also: Any) -> list[Any]:
        """The values on offer, with `also` among them. Numbers come first, in order."""
        return ordered([*self.options, *also])


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def ordered(values: Iterable[Any]) -> list[Any]:
    """Each once: the numbers in order, and then the others."""
    distinct = list(dict.fromkeys(values))
    return [*sorted(filter(is_number, distinct)), *(value for value in distinct if not is_number(value))]


def as_typed(value: object) -> str:
    """A setting's value as it is typed on the command line."""
    return str(value).lower().removesuffix(".0")


@dataclass(frozen=True)
class Preset:
    summary: str
    values: Mapping[str, Any]
    """Where they differ from the fields' defaults."""


def links_in(settings: Mapping[str, Any]) -> str | None:
    """The relation whose links some settings or overrides ask for, however that is typed."""
    named = str(settings.get("links", NO_LINKS))
    return None if named.strip().lower() == NO_LINKS else named


class Settings(BaseModel):
    """What the training loop needs. Each method adds its own fields and presets."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int = setting(
        20, "Training", "The most passes over the training nodes.",
        (1, 2, 4, 8, 12, 16, 20, 32, 50, 100, 200, 500, 1000), ge=1, le=100_000,
    )  # fmt: skip
    lr: float = setting(
        7e-3, "Training", "Learning rate: the size of each step.",
        (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 2e-3, 4e-3, 7e-3, 1e-2, 3e-2), tuned=True, gt=0, le=1,
    )  # fmt: skip
    patience: int = setting(
        20, "Training", "Stop after this many epochs without a better validation loss.",
        (2, 4, 8, 12, 20, 32, 50, 100), ge=1, le=100_000,
    )  # fmt: skip
    scheduler: Literal["cosine", "plateau", "constant"] = setting(
        "cosine", "Training", "How the learning rate falls: smoothly, when validation stalls, or never."
    )
    batch_size: PositiveInt | Literal["auto"] | None = setting(
        "auto", "Training", "Training nodes per step: auto is 128, or fewer on a small graph; none is all at once.",
        (16, 32, 64, 128, 256, 512, 1024, 4096, "auto", None),
    )  # fmt: skip
    weight_decay: float = setting(
        0.3,
        "Training",
        "How hard weights are pulled towards zero.",
        (0.0, 0.001, 0.01, 0.1, 0.3, 1.0),
        tuned=True,
        ge=0,
        le=10,
    )
    label_smoothing: float = setting(
        0.05, "Training", "The share of each label that is spread over all classes.", (0.0, 0.05, 0.1, 0.2), ge=0, lt=1
    )
    class_balance: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = setting(
        "auto", "Training",
        "Extra weight for rare classes: 0 is none, 1 makes all weigh the same. auto is 0.2, and more if very rare.",
        (0.0, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0, "auto"),
    )  # fmt: skip
    weight_averaging: float = setting(
        3.0, "Training", "Judge and keep a running average of the weights over about this many epochs.",
        (0.0, 1.0, 2.0, 3.0, 5.0, 10.0), ge=0, le=1000,
    )  # fmt: skip
    mixed_precision: bool = setting(False, "Training", "Train with bfloat16 products, on hardware that has them.")

    reads: ClassVar[str] = "graph"
    """What the method reads: a `graph`, or a forecast's `events`."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """A subclass's own defaults for the settings that it inherits."""

    link_defaults: ClassVar[Mapping[str, Any]] = {}
    """What changes in `defaults` where it predicts links."""
    task_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """And what changes for other tasks, by their names."""
    unused: ClassVar[Collection[str]] = ()
    """Inherited settings that mean nothing to it. They are neither offered nor accepted."""

    @classmethod
    def _inherited(cls, name: str) -> dict[str, Any]:
        return {key: value for base in cls.__mro__[::-1] for key, value in vars(base).get(name, {}).items()}

    @classmethod
    def takes(cls, key: str) -> bool:
        return key in cls.model_fields and key not in cls.unused

    @property
    def asked(self) -> dict[str, str]:
        """The override that says what is predicted, on which the other settings' defaults depend."""
        return {"links": links} if (links := getattr(self, "links", NO_LINKS)) != NO_LINKS else {}

    def check_graph(self, graph: "Graph") -> None:
        """Raise a `SettingsError` where these settings cannot work on the graph that training would see."""

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        text = value.strip().lower()
        optional = type(None) in get_args(cls.model_fields[str(info.field_name)].annotation)
        return None if optional and text == "none" else text

    def steps_per_epoch(self, nodes: int) -> int:
        # A small graph would otherwise get too few steps to learn from.
        size = min(128, max(8, math.ceil(nodes / 6))) if self.batch_size == "auto" else self.batch_size
        return math.ceil(nodes / (size or nodes))

    def epoch_cost(self, graph: "Graph") -> float:
        """Rough seconds for an epoch on one core. Estimates of time scale it by what finished runs have taken."""
        return 0.01 + 5e-7 * (graph.edge_count + graph.node_count)

    @classmethod
    def presets(cls, dataset: str) -> dict[str, Preset]:
        return {"default": Preset("The settings as they are.", {})}

    @classmethod
    def resolve(cls, preset: str, dataset: str, overrides: Mapping[str, Any], task: str | None = None) -> Self:
        """The preset's settings for a data set and the task of this name, with `overrides` on top."""
        presets = cls.presets(dataset)
        if preset not in presets:
            raise SettingsError(unknown("preset", preset, presets))
        for key in overrides:
            if not cls.takes(key):
                raise SettingsError(unknown("setting", key, sorted(info.key for info in cls.describe())))
        defaults = cls._inherited("defaults") | (cls._inherited("link_defaults") if links_in(overrides) else {})
        defaults |= cls.task_defaults.get(task or "", {})
        try:
            return cls(**{**defaults, **presets[preset].values, **overrides})
        except ValidationError as error:
            raise _explained(error) from None

    @classmethod
    def read(cls, key: str, value: Any) -> Any:
        """One value as its setting's type, whatever the other settings are."""
        cls.info(key)
        alone = cls.model_construct()
        try:
            cls.__pydantic_validator__.validate_assignment(alone, key, value)
        except ValidationError as error:
            if error.errors()[0]["loc"]:  # otherwise it is the combination that is at fault
                raise _explained(error) from None
        return getattr(alone, key)

    @classmethod
    def describe(cls) -> list[SettingInfo]:
        """Every setting, the method's own before those of training."""
        described = []
        for key, field in cls.model_fields.items():
            extra: Any = field.json_schema_extra
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            kind: Any = "choice" if choices else {bool: "switch", str: "text"}.get(field.annotation, "number")  # type: ignore[arg-type]
            options = (False, True) if kind == "switch" else choices or extra["options"]
            described.append(SettingInfo(key, extra["group"], field.description or "", kind, options, extra["tuned"]))
        described = [info for info in described if cls.takes(info.key)]
        return sorted(described, key=lambda info: info.key in Settings.model_fields)

    @classmethod
    def info(cls, key: str) -> SettingInfo:
        described = {info.key: info for info in cls.describe()}
        if key not in described:
            raise SettingsError(unknown("setting", key, sorted(described)))
        return described[key]

    def changes_from(self, preset: str, dataset: str, task: str | None = None) -> dict[str, Any]:
        """The overrides that turn the preset into these settings."""
        base = self.resolve(preset, dataset, self.asked, task)
        return self.asked | {key: value for key, value in self if value != getattr(base, key)}


class LinkSettings(Settings):
    """Of a method that can also predict links."""

    links: str = setting(
        NO_LINKS, "Task", "A relation whose held-out links to predict, instead of labels. A graph without labels has "
        "a default one.", max_length=400,
    )  # fmt: skip

    link_needs: ClassVar[Mapping[str, Any]] = {}
    """The values that settings which would read labels must have where it predicts links."""

    @model_validator(mode="after")
    def _reads_no_labels(self) -> Self:
        for key, value in self.link_needs.items() if self.asked else ():
            if getattr(self, key) != value:
                raise ValueError(f"links are predicted without labels, so {key} must be {as_typed(value)}")
        return self


def _explained(error: ValidationError) -> SettingsError:
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    subject = f"Cannot set {first['loc'][0]} to {first['input']}: " if first["loc"] else ""
    return SettingsError(f"{subject}{reason}.")


def check_heads(heads: int, width: int) -> None:
    if width % heads:
        raise ValueError(f"heads ({heads}) must divide hidden_dim ({width}). Change one of them")
