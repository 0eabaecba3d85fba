"""From the names of a log's columns to the columns."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ._containers import column_names, columns_among
from ._types import Column, Frame

OneOrMore: TypeAlias = str | Sequence[str] | None


class Picked(NamedTuple):
    """A log as the extension reads it."""

    label: Column
    score: Column
    weight: Column | None
    groups: list[tuple[str, Column]]
    segments: dict[str, Column]
    impressions: Column | None
    base_score: Column | None
    log_negative_rate: float | None
    train_negative_rate: float | None
    exposure: Column | None


class Names(NamedTuple):
    """What a log calls its columns, and how it was sampled. Each is the argument of its name."""

    label: str
    score: str
    weight: str | None = None
    group: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    impressions: str | None = None
    base_score: str | None = None
    log_negative_rate: float | None = None
    train_negative_rate: float | None = None
    exposure: str | None = None

    def by_argument(self) -> list[tuple[str, str]]:
        """Each name of a column, after the argument that gave it."""
        arguments = ("weight", "impressions", "exposure", "base_score")
        optional = {argument: getattr(self, argument) for argument in arguments}
        return [
            ("label", self.label),
            ("score", self.score),
            *((argument, name) for argument, name in optional.items() if name is not None),
            *(("group", name) for name in self.group),
            *(("segments", name) for name in self.segments),
        ]

    def pick(self, data: Frame) -> Picked:
        columns = pick(data, self.by_argument())
        return Picked(
            columns[self.label],
            columns[self.score],
            columns.get(self.weight),
            [(name, columns[name]) for name in self.group],
            {name: columns[name] for name in self.segments},
            columns.get(self.impressions),
            columns.get(self.base_score),
            self.log_negative_rate,
            self.train_negative_rate,
            columns.get(self.exposure),
        )


def several(argument: str, names: OneOrMore) -> tuple[str, ...]:
    """The distinct names in an argument that takes none, one or more."""
    if names is None:
        return ()
    is_list = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(dict.fromkeys(_name(argument, name) for name in (names if is_list else [names])))


def _name(argument: str, name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{argument} must be the name of a column; got {type(name).__name__}")
    return name


def pick(data: Frame, named: list[tuple[str, str]]) -> dict[str | None, Column]:
    """The columns of `data` that are named, each beside the argument that names it."""
    available = column_names(data)
    if available is None:
        raise TypeError(f"data must be a frame or a mapping of columns; got {type(data).__name__}")
    for argument, name in named:
        if _name(argument, name) not in available:
            raise ValueError(f"{argument}: there is no column {name!r}; data has {available}")
    return columns_among(data, available, [name for _, name in named])


def apart_from(figures: Collection[str], keys: dict[str, Any]) -> dict[str, Any]:
    """The key columns, with a suffix on any that shares its name with a figure."""
    renamed = {}
    for field, column in keys.items():
        name = field
        while name in figures or (name != field and name in keys):
            name += "_key"
        renamed[name] = column
    return renamed
