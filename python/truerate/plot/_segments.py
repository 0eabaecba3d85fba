"""PCOC in each segment: the worst by name, and all by size."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from .._result import LEVEL
from .._types import Floats
from ..report import Report
from ._axes import AT_EDGE, NEUTRAL, TOO_HIGH, TOO_LOW, Range, add_legend, axes_or_new, set_axis
from ._text import name_of, write

_MOST_NAMED = 200
_MOST_POINTS = 2500
# A PCOC further from 1 than this factor is drawn at the edge.
_WIDEST = 100
_PCOC = "PCOC (predicted / observed)"
_ABOVE: dict[str, Any] = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 1),
    "ncols": 3,
    "borderpad": 0.1,
    "columnspacing": 1,
    "handlelength": 1.2,
    "handletextpad": 0.3,
    "fontsize": "small",
}


def pcoc_by_segment(report: Report, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """The PCOC of the `top` worst segments of `report`, by name, each with its 95% interval.

    A segment has a colour if it is wrong beyond chance, allowing for the number of segments. One
    without positives, or off the scale, is a triangle at the edge.
    """
    fields = key_columns(report)
    if not isinstance(top, Integral) or not 1 <= top <= _MOST_NAMED:
        raise ValueError(f"top must be an integer from 1 to {_MOST_NAMED}; got {top!r}")
    rows = np.arange(min(top, report.segments.num_rows))
    pcoc = _pcoc(report, rows)
    low, high = (report.segments[end][rows] for end in ("pcoc_low", "pcoc_high"))
    # An interval may have no end, so the scale follows each only a little past its PCOC and 1.
    near = np.fmax(low, np.fmin(pcoc, 1) / 3), np.fmin(high, np.fmax(pcoc, 1) * 3)
    shown = _range(pcoc, *near, 2 * near[0][np.isinf(pcoc)].clip(1))

    ax = axes_or_new(ax, 6.4, 1.5 + 0.23 * len(rows))
    set_axis(ax, "x", shown, _PCOC)
    ax.grid(False, axis="y")
    ax.spines["left"].set_visible(False)
    names = [name_of(report.segments[field][row] for field in fields) for row in rows]
    _name_rows(ax, name_of(report.fields["field"]), names)

    entries = []
    for name, color, chosen in _kinds(report, rows):
        ends = shown.held(low[chosen]), shown.held(high[chosen])
        ax.hlines(rows[chosen], *ends, color=color, linewidth=1.4)
        entries.append((_points(ax, "x", pcoc[chosen], rows[chosen], shown, color, 5), name))
    _finish(ax, "x", entries)
    return ax


def _name_rows(ax: Axes, heading: str, names: list[str]) -> None:
    ax.set_yticks(range(-1, len(names)))
    ax.set_ylim(len(names) - 0.4, -1.3)
    labels = ax.get_yticklabels()
    for label, name in zip(labels, [heading, *names], strict=True):
        write(label, name)
    # At each drawing, matplotlib sets the ticks' text anew from this list.
    ax.set_yticklabels([label.get_text() for label in labels])
    labels[0].set_color(NEUTRAL)


def pcoc_by_size(report: Report, *, ax: Axes | None = None) -> Axes:
    """The PCOC of every segment of `report`, against the positives that it was predicted to have.

    Chance alone spreads the small ones widely. Colours and triangles are as in `pcoc_by_segment`.
    Of more than 2,500 segments it draws the worst 500, and an even sample of the rest by size.
    """
    key_columns(report)
    table = report.segments
    size, rows = table["rows"] * table["predicted"], np.arange(table.num_rows)
    if len(rows) > _MOST_POINTS:
        worst = _MOST_POINTS // 5
        rest = worst + np.argsort(size[worst:], kind="stable")
        sample = np.linspace(0, len(rest) - 1, _MOST_POINTS - worst).astype(int)
        rows = np.append(rows[:worst], rest[sample])
    size, pcoc = size[rows], _pcoc(report, rows)
    across, up = Range.around([size[size > size.max() * 1e-9]], log=True), _range(pcoc)

    ax = axes_or_new(ax)
    drawn = f" ({len(rows):,} of {table.num_rows:,} segments)" if len(rows) < table.num_rows else ""
    set_axis(ax, "x", across, f"Predicted positives{drawn}")
    set_axis(ax, "y", up, _PCOC)
    entries = []
    for name, color, chosen in _kinds(report, rows):
        dot = 2.5 if color == NEUTRAL and len(rows) > 200 else 4.5
        entries.append(
            (_points(ax, "y", pcoc[chosen], across.held(size[chosen]), up, color, dot), name)
        )
    _finish(ax, "y", entries)
    return ax


def key_columns(report: Report) -> list[str]:
    if not isinstance(report, Report):
        raise TypeError(f"report must come from evaluate; got {type(report).__name__}")
    if not report.segments.num_rows:
        raise ValueError("the report has no segments; name their columns in evaluate's segments=")
    return list(report.segments)[: report.fields.num_rows]


def _pcoc(report: Report, rows: NDArray[Any]) -> Floats:
    """Without positives, any prediction is infinitely high, and none is right."""
    pcoc, predicted = report.segments["pcoc"][rows], report.segments["predicted"][rows]
    return np.where(np.isnan(pcoc), np.where(predicted > 0, np.inf, 1), pcoc)


def _range(*values: Floats) -> Range:
    finite = np.hstack([*values, 0.9, 1.1])
    return Range.around([finite[np.isfinite(finite)].clip(1 / _WIDEST, _WIDEST)], log=True)


def _kinds(report: Report, rows: NDArray[Any]) -> Iterator[tuple[str, str, NDArray[np.bool_]]]:
    """The name and colour of each kind of segment that occurs among `rows`, and which they are."""
    is_wrong, is_high = (
        report.segments["p_value"][rows] < LEVEL,
        report.segments["excess"][rows] > 0,
    )
    kinds = [
        ("Within chance", NEUTRAL, ~is_wrong),
        ("Too low", TOO_LOW, is_wrong & ~is_high),
        ("Too high", TOO_HIGH, is_wrong & is_high),
    ]
    return (kind for kind in kinds if kind[2].any())


def _points(
    ax: Axes,
    which: Literal["x", "y"],
    pcoc: Floats,
    places: NDArray[Any],
    shown: Range,
    color: str,
    size: float,
) -> Line2D:
    """Marks along the axis `which`, and their sample for the legend. Those of chance are hollow."""
    style: dict[str, Any] = {"color": color, "linestyle": "none", "markeredgewidth": 0.7}
    style["markerfacecolor"] = "none" if color == NEUTRAL else color
    held = shown.held(pcoc)
    sides = (held == pcoc, held > pcoc, held < pcoc)
    for marker, chosen in zip("o<>" if which == "x" else "ov^", sides, strict=True):
        point = (held[chosen], places[chosen])[:: 1 if which == "x" else -1]
        ax.plot(*point, marker=marker, markersize=size, **AT_EDGE, **style)
    return Line2D([], [], marker="o", markersize=5, **style)


def _finish(ax: Axes, which: Literal["x", "y"], entries: list[tuple[Any, str]]) -> None:
    rule = ax.axvline if which == "x" else ax.axhline
    rule(1, color=ax.xaxis.label.get_color(), linewidth=0.8, zorder=1)
    add_legend(ax, entries[::-1], **_ABOVE)
