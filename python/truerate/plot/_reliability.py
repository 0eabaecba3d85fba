"""The reliability diagram."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from ..report import Report
from ..table import Table
from ._axes import (
    AT_EDGE,
    LOW_RATE,
    NEUTRAL,
    Range,
    add_legend,
    axes_or_new,
    brief,
    draw_diagonal,
    set_axis,
)
from ._text import name_of

_COLUMNS = {"lower", "upper", "weight", "predicted", "observed", "observed_low", "observed_high"}
# The share of the height that shows the rows in each bin.
_STRIP = 0.13


def reliability(
    bins: Table | Report | Mapping[Any, Table | Report],
    *,
    log: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Observed against predicted rates, with their 95% band, above the rows in each bin.

    `bins` is a table from `truerate.reliability`, a `Report`, or a mapping of models' names to
    those. By default the axes are logarithmic when the mean score is under 10%. A rate of zero then
    has no place, and is a triangle at the edge.
    """
    is_several = isinstance(bins, Mapping) and not isinstance(bins, Table) and len(bins) > 0
    named: Mapping[Any, Any] = bins if isinstance(bins, Mapping) and is_several else {"": bins}
    tables = [_table(source) for source in named.values()]
    if log is None:
        log = min(np.average(t["predicted"], weights=t["weight"]) for t in tables) < LOW_RATE
    x, y = _ranges(tables, log=bool(log))

    ax = axes_or_new(ax)
    set_axis(ax, "x", x, "Predicted rate", percent=True)
    ticks = set_axis(ax, "y", y, "Observed rate", percent=True).get_majorticklocs()
    ax.yaxis.set_major_locator(FixedLocator([t for t in ticks if y.low <= t <= min(y.high, 1)]))
    ax.set_ylim(y.extended_below(_STRIP + 0.03)[:2])
    diagonal = draw_diagonal(ax, Range(max(x.low, y.low), min(x.high, y.high), x.log))
    strip = _strip(ax, max(table["weight"].max() for table in tables))

    handles = [_draw(ax, strip, table, x, y, filled=not is_several) for table in tables]
    names = [name_of([name]) for name in named] if is_several else ["Observed, with 95% band"]
    entries = [*zip(handles, names, strict=True), (diagonal, "Perfect calibration")]
    add_legend(ax, entries, loc="upper left")
    return ax


def _table(source: object) -> Table:
    table = source.reliability if isinstance(source, Report) else source
    if not (isinstance(table, Table) and table.keys() >= _COLUMNS):
        raise TypeError(
            "bins must be a Report, a table such as truerate.reliability(y_true, y_score), "
            f"or a mapping of names to those; got {type(source).__name__}"
        )
    return table


def _ranges(tables: list[Table], *, log: bool) -> tuple[Range, Range]:
    """The diagonal is in view. A bin that predicts next to nothing must not squeeze the others."""
    predicted, observed, high = (
        np.hstack([table[name] for table in tables])
        for name in ("predicted", "observed", "observed_high")
    )
    if log:
        predicted = predicted[predicted > predicted.max() * 1e-6]
    # The widest band is that of the bin that says least, so only the typical one gets room.
    reach = [np.median(high), *(table["observed_low"].min() for table in tables)]
    # In logarithms the outer bins are often wider than all the rest, so their far edges are cut.
    edges = [] if log else [table[edge] for table in tables for edge in ("lower", "upper")]
    x = Range.around([predicted * 0.95, np.minimum(predicted * 1.05, 1), *edges], log=log)
    return x, Range.around([predicted, observed, np.minimum(high, 2 * observed), *reach], log=log)


def _strip(ax: Axes, most_rows: float) -> Axes:
    strip = ax.inset_axes((0, 0, 1, _STRIP), sharex=ax)
    strip.set_axis_off()
    strip.set_in_layout(False)
    caption = f"{brief(float(f'{most_rows:.3g}'))}\nrows"
    style: dict[str, Any] = {"ha": "right", "va": "top", "color": NEUTRAL, "fontsize": "small"}
    strip.annotate(caption, (0, 1), (-5, 2), "axes fraction", "offset points", **style)
    strip.set_ylim(0, most_rows)
    return strip


def _draw(ax: Axes, strip: Axes, table: Table, x: Range, y: Range, *, filled: bool) -> Any:
    across, up = x.held(table["predicted"]), y.held(table["observed"])
    is_left, is_below = across > table["predicted"], up > table["observed"]
    size = 4.5 if table.num_rows <= 50 else 1.5
    inside = np.flatnonzero(~is_left & ~is_below).tolist()
    (line,) = ax.plot(across, up, "o-", markersize=size, linewidth=1.4, markevery=inside)
    color = line.get_color()
    for outside, marker in [(is_left, "<"), (is_below & ~is_left, "v")]:
        ax.plot(across[outside], up[outside], marker, color=color, markersize=5, **AT_EDGE)
    low, high = y.held(table["observed_low"]), y.held(table["observed_high"])
    band = ax.fill_between(across, low, high, color=color, alpha=0.18, linewidth=0)
    if table.num_rows == 1:
        ax.vlines(across, low, high, color=color, alpha=0.18, linewidth=12)

    # Tied scores can make a bin of no width, which its outline still shows.
    left, right = x.held(table["lower"]), x.held(table["upper"])
    style: dict[str, Any] = {"facecolor": (NEUTRAL, 0.25), "edgecolor": NEUTRAL, "linewidth": 0.5}
    if not filled:
        style = {"facecolor": (color, 0.1), "edgecolor": (color, 0.7), "linewidth": 0.6}
    strip.bar(left, table["weight"], right - left, align="edge", **style)
    return band, line
