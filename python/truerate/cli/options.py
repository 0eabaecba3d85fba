"""The options that commands share."""

import inspect
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import Annotated, Any, Literal

from typer import Argument, Option


def column(name: str, text: str) -> Any:
    return Option(name, metavar="COLUMN", help=text)


def file(*names: str, text: str) -> Any:
    return Option(*names, metavar="FILE", help=text)


Logs = Annotated[
    list[str],
    Argument(metavar="LOG", help="Parquet, CSV, TSV or JSON Lines: files, folders or globs."),
]
ModelPath = Annotated[
    str, Argument(metavar="MODEL", help="A model file; or a directory, for its live model.")
]
Score = Annotated[str, column("--score", "The model's raw predicted rate.")]
Segments = Annotated[
    list[str] | None, column("--segment", "A field to split the log by. Repeat for several.")
]
Groups = Annotated[
    list[str] | None, column("--group", "The user, say. Repeat for a session of several columns.")
]
Integers = Annotated[
    list[str] | None,
    column("--integer", "A segment whose keys are to be integers, though the file has text."),
]
Source = Annotated[
    str | None, Option(metavar="TAG", help="The version of the model that gave the scores.")
]
Directory = Annotated[str, Argument(metavar="DIRECTORY", help="The directory of releases.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@dataclass(frozen=True)
class Outcome:
    """The columns that say what happened, and how the log was sampled."""

    label: Annotated[str, column("--label", "The outcome: 0 or 1, true or false.")]
    weight: Annotated[str | None, column("--weight", "Each row's sampling weight.")] = None
    impressions: Annotated[
        str | None,
        column("--impressions", "Each row's impressions, of which the label counts the positives."),
    ] = None
    log_negative_rate: Annotated[
        float | None, Option(metavar="SHARE", help="The share of negatives that the log kept.")
    ] = None
    exposure: Annotated[
        str | None, column("--exposure", "The chance that a row's outcome could show by now.")
    ] = None

    def columns(self, score: str, groups: Sequence[str] = ()) -> dict[str, str | None]:
        """The column behind each of these arguments of `evaluate`."""
        names = ("label", "weight", "impressions", "exposure")
        others = {"score": score, "group": next(iter(groups), None)}
        return {name: getattr(self, name) for name in names} | others


@dataclass(frozen=True)
class Reading:
    """What a user may say about how the files are written."""

    encoding: Annotated[str, Option(metavar="NAME", help="The encoding of text files.")] = "utf-8"
    time_format: Annotated[
        str | None,
        Option(metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M'; or epoch-s, -ms, -us or -ns."),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, where 1,234 is ambiguous.")
    ] = None
    missing: Annotated[
        str | None, Option(metavar="TEXT", help="What stands for a missing key, such as NULL.")
    ] = None
    quotes: Annotated[bool, Option(help="Whether quotes enclose cells, or are text.")] = True

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise ValueError(f"--encoding: there is no text encoding {self.encoding!r}") from None


@dataclass(frozen=True, kw_only=True)
class Feed:
    """The logs that a scheduled command reads, and the directory that remembers which it has."""

    directory: Directory
    logs: Logs
    outcome: Outcome
    time: Annotated[str, column("--time", "When each row happened.")]
    segments: Segments = None
    integers: Integers = None
    restart: Annotated[
        bool, Option("--restart", help="Forget earlier runs, and count every log that is named.")
    ] = False

    @property
    def fields(self) -> list[str]:
        """The distinct columns of `segments`."""
        return list(dict.fromkeys(self.segments or ()))


@dataclass(frozen=True)
class Refitting:
    """How `refit` fits, and what it releases."""

    source: Source = None
    source_column: Annotated[
        str | None, column("--source-column", "Keep only the rows that have --source here.")
    ] = None
    method: Annotated[Literal["segment", "bayes-sir"], Option(help="The calibrator.")] = "segment"
    half_life: Annotated[str, Option(metavar="DURATION", help="When a row counts half.")] = "24h"
    fast_half_life: Annotated[
        str, Option(metavar="DURATION", help="The same, for a quick correction on top; or none.")
    ] = "3h"
    max_shift: Annotated[
        float, Option(metavar="FACTOR", help="Hold back rows whose rate is further off than this.")
    ] = 1.5
    patience: Annotated[
        str, Option(metavar="DURATION", help="How long such a shift must last to be believed.")
    ] = "6h"
    keep: Annotated[int, Option(min=2, metavar="COUNT", help="How many releases to keep.")] = 48
    force: Annotated[
        bool, Option("--force", help="Release unjudged, with the rows now held back.")
    ] = False
    allow_schema_change: Annotated[
        bool, Option("--allow-schema-change", help="Release other fields than the live ones.")
    ] = False


@dataclass(frozen=True)
class Monitoring:
    """The settings of a `Monitor`."""

    tolerance: Annotated[
        float, Option(metavar="SHARE", help="How far off a rate may be without an alert.")
    ] = 0.1
    false_alarms_per_day: Annotated[
        float, Option(metavar="COUNT", help="The budget, for all segments together.")
    ] = 0.1
    period: Annotated[str, Option(metavar="DURATION", help="How often rates are tested.")] = "1h"


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each parameter that is a dataclass as that class's fields."""
    shown = list(_options_of(command))

    @wraps(command)
    def flattened(**options: Any) -> None:
        _called(command, options)

    flattened.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return flattened


def _options_of(target: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(target).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _options_of(parameter.annotation)
        else:
            yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def _called(target: Any, options: dict[str, Any]) -> Any:
    arguments = {
        name: _called(each.annotation, options) if is_dataclass(each.annotation) else options[name]
        for name, each in inspect.signature(target).parameters.items()
    }
    return target(**arguments)
