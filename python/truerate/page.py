"""A report as one HTML page, which needs no other file and no network."""

import math
from collections.abc import Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from . import __version__
from ._extras import needs_extra
from ._result import LEVEL, counted
from .report import Report
from .table import Table

with needs_extra("cli"):
    from jinja2 import Environment, PackageLoader, StrictUndefined, Template

    from . import plot
    from .plot._svg import inline_svg
    from .plot._text import shortened

__all__ = ["render"]

_CHARTED_SEGMENTS = 15
_LISTED_SEGMENTS = 200
_KEY_WIDTH = 60
_NONE = "\N{EN DASH}"
# The colour of a verdict, by how it starts.
_MOODS = {"Calibrate": "bad", "Fit": "good"}

_FIGURES = {
    "pcoc": ("PCOC", "Predicted over observed positives. 1 is right; above 1, bids are too high."),
    "ece": ("ECE", "The mean gap between predicted and observed rates, over bins of score."),
    "cal_n": ("Cal-N", "The typical relative gap, over five bins of score."),
    "normalized_entropy": ("Normalised entropy", "Log loss over a constant's. Below 1 beats it."),
    "log_loss": ("Log loss", "Lower is better."),
    "brier": ("Brier score", "Lower is better."),
    "auc": ("AUC", "The chance that a positive outscores a negative. 0.5 is guessing."),
    "gauc": ("GAUC", "The same within each group that has both."),
    "base_auc": ("Base AUC", "The AUC of the base score."),
    "auc_gain": ("AUC gain", "What the scores add to the base AUC."),
}


class _Figure(NamedTuple):
    name: str
    value: str
    interval: str
    notes: list[str]
    meaning: str


def render(report: Report) -> str:
    """The page: a verdict, the main figures, the reliability diagram and the worst segments.

    It lists at most 200 segments, so its size does not grow with theirs.
    """
    if not isinstance(report, Report):
        raise TypeError(f"report must come from evaluate; got {type(report).__name__}")
    segments, verdict = report.segments, report.verdict
    listed = Table({name: column[:_LISTED_SEGMENTS] for name, column in segments.items()})
    return _template().render(
        verdict=verdict,
        mood=_MOODS.get(verdict.split()[0], "unsure"),
        overall=report.overall,
        figures={name: _figure(name, report) for name in _FIGURES if name in report.overall},
        charts=_charts(report),
        keys=report.fields["field"].tolist(),
        segments=listed.to_rows(),
        segment_count=segments.num_rows,
        charted=min(_CHARTED_SEGMENTS, segments.num_rows),
        wrong=int((segments["p_value"] < LEVEL).sum()),
        level=LEVEL,
        fields=report.fields.to_rows(),
        bins=report.reliability.to_rows(),
        approximate=report.approximate,
        version=__version__,
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("truerate"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_number,
        rate=_rate,
        count=_count,
        chance=_chance,
        interval=_interval,
        counted=counted,
        key=partial(shortened, width=_KEY_WIDTH),
    )
    return environment.get_template("report.html")


def _charts(report: Report) -> dict[str, str]:
    def chart(draw: Any, title: str, height: float, **options: int) -> str:
        return inline_svg(lambda ax: draw(report, ax=ax, **options), title, height)

    charts = {"reliability": chart(plot.reliability, "Observed against predicted rates", 4.1)}
    if count := min(report.segments.num_rows, _CHARTED_SEGMENTS):
        height = 1.25 + 0.19 * count
        charts["worst"] = chart(plot.pcoc_by_segment, "PCOC by segment", height, top=count)
    if report.segments.num_rows > 2 * _CHARTED_SEGMENTS:
        charts["all"] = chart(plot.pcoc_by_size, "PCOC of segments against their size", 4.1)
    return charts


def _figure(name: str, report: Report) -> _Figure:
    overall, notes = report.overall, []
    if name == "ece":
        notes.append(f"chance alone gives {_rate(overall['ece_noise_floor'])}")
    if name == "gauc":
        rows, groups = overall["gauc_coverage"], overall["gauc_group_coverage"]
        notes.append(f"covers {rows:.0%} of rows and {groups:.0%} of groups")
    if name in report.approximate:
        notes.append("approximate")
    value = (_rate if name == "ece" else _number)(overall[name])
    title, meaning = _FIGURES[name]
    return _Figure(title, value, _interval(overall, name), notes, meaning)


def _interval(figures: Mapping[str, float], name: str, digits: int = 4) -> str:
    """The interval of the figure `name`, or nothing if it has none."""
    low, high = (figures.get(f"{name}_{end}", math.nan) for end in ("low", "high"))
    if math.isnan(low) or math.isnan(high):
        return ""
    show = _rate if name in ("observed", "ece") else partial(_number, digits=digits)
    return f"{show(low)} or more" if math.isinf(high) else f"{show(low)} to {show(high)}"


def _number(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return _NONE if math.isnan(value) else "\N{INFINITY}"
    if 10 ** (digits - 1) - 0.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}" if value else "0"


def _rate(value: float) -> str:
    return f"{_number(100 * value, 3)}%" if math.isfinite(value) else _NONE


def _count(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() and value < 1e15 else _number(value, 3)


def _chance(value: float) -> str:
    return "< 0.001" if value < 0.001 else _number(value, 2)
