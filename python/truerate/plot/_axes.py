"""What the charts share: colours, scales, ticks and legends."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from .._types import Floats
from ._text import write

# Orange against blue stays apart for colour-blind readers; all three show on white and on black.
TOO_HIGH, TOO_LOW, NEUTRAL = "#d9531e", "#2b7bd6", "#858b94"
# Rates below this are drawn on log axes.
LOW_RATE = 0.1
# For marks that may lie on the edge of the axes.
AT_EDGE: dict[str, Any] = {"clip_on": False, "in_layout": False}
# The ticks in each decade, for an axis of up to so many decades.
_LOG_TICKS = {0.8: (1, 1.5, 2, 3, 5, 7), 1.3: (1, 2, 3, 5), 2: (1, 2, 5), 3.5: (1, 3), np.inf: (1,)}


def axes_or_new(ax: Axes | None, width: float = 5.6, height: float = 4.8) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be a matplotlib Axes; got {type(ax).__name__}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(color=NEUTRAL, alpha=0.2, linewidth=0.6)
    ax.tick_params(length=0, pad=5)
    return ax


class Range(NamedTuple):
    """What an axis shows."""

    low: float
    high: float
    log: bool

    @classmethod
    def around(cls, values: Sequence[Any], *, log: bool) -> Self:
        """A little more than those of `values` that the scale can show."""
        shown = np.hstack(values).astype(float)
        shown = shown[np.isfinite(shown)]
        if not log:
            low, high = (shown.min(), shown.max()) if len(shown) else (0.0, 1.0)
            margin = 0.04 * (high - low) or 0.04 * abs(high) or 0.04
            return cls(low - margin, high + margin, log)
        shown = shown[shown > 0].clip(1e-100, 1e100)
        low, high = (shown.min(), shown.max()) if len(shown) else (1e-4, 1.0)
        factor = max((high / low) ** 0.05, 1.05)
        return cls(low / factor, high * factor, log)

    def held(self, values: Floats) -> Floats:
        return np.clip(values, self.low, self.high)

    def extended_below(self, share: float) -> Self:
        """With room at the low end, for this share of the whole."""
        more = share / (1 - share)
        if self.log:
            return self._replace(low=self.low / (self.high / self.low) ** more)
        return self._replace(low=self.low - (self.high - self.low) * more)


def set_axis(
    ax: Axes, which: Literal["x", "y"], shown: Range, label: str, *, percent: bool = False
) -> Axis:
    """Give an axis its scale and limits, with ticks as plain decimals."""
    ax.set(**{f"{which}scale": "log" if shown.log else "linear", f"{which}label": label})
    ax.set(**{f"{which}lim": shown[:2]})
    axis: Axis = ax.xaxis if which == "x" else ax.yaxis
    decades = np.log10(shown.high / shown.low) if shown.log else 0
    steps = next(steps for most, steps in _LOG_TICKS.items() if decades < most)
    fine = MaxNLocator(5, steps=[1, 2, 5, 10])
    axis.set_major_locator(LogLocator(subs=steps, numticks=7) if decades > 0.6 else fine)
    axis.set_minor_locator(NullLocator())
    factor, unit = (100, PercentFormatter().symbol) if percent else (1, "")
    axis.set_major_formatter(FuncFormatter(lambda tick, _: f"{brief(tick * factor)}{unit}"))
    return axis


def brief(number: float) -> str:
    """A tick or a count, briefly."""
    sizes = {1e12: "", 1e9: "G", 1e6: "M", 1e3: "k"}
    for (limit, _), (size, suffix) in pairwise(sizes.items()):
        if size <= abs(number) < limit:
            return f"{number / size:g}{suffix}"
    return f"{number + 0.0:g}"


def draw_diagonal(ax: Axes, shown: Range) -> Artist:
    ends = shown[:2]
    return ax.plot(ends, ends, color=NEUTRAL, linestyle=(0, (4, 3)), linewidth=1, zorder=1)[0]


def add_legend(ax: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """A legend of artists and their names, which may be a user's."""
    # Matplotlib would drop a name that starts with an underscore, so the names are written after.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["name"] * len(entries), **{"frameon": False} | options)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        write(text, name)
