"""A chart as SVG to put inside a page, whose style sheet then gives it its colours and font."""

import re
from collections.abc import Callable
from io import BytesIO
from threading import Lock
from typing import Any
from xml.etree import ElementTree

from cycler import cycler
from matplotlib import style
from matplotlib.axes import Axes

from ._axes import NEUTRAL, TOO_HIGH, TOO_LOW
from ._text import BrowserFigure

_INK, _LINE = "#010101", "#020202"
_VARIABLES = {_INK: "ink", _LINE: "line", NEUTRAL: "neutral", TOO_HIGH: "high", TOO_LOW: "low"}
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.prop_cycle": cycler(color=[_LINE]),
    "axes.edgecolor": NEUTRAL,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}
# Matplotlib's settings are global.
_DRAWING = Lock()


def inline_svg(draw: Callable[[Axes], object], title: str, height: float) -> str:
    """The markup of what `draw` puts on axes that are `height` inches tall and fit a phone."""
    file = BytesIO()
    # The salt makes the ids the same each time, and unlike those of the page's other charts.
    with _DRAWING, style.context(["default", _STYLE | {"svg.hashsalt": title}]):
        figure = BrowserFigure(figsize=(4.8, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    root = ElementTree.fromstring(file.getvalue())
    for element in list(root.iter()):
        _adapt(element)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": title}
    return ElementTree.tostring(root, "unicode")


def _adapt(element: ElementTree.Element) -> None:
    """Drop what would clash with the page: namespaces, a global style, and the groups' ids."""
    element.tag = _local(element.tag)
    element[:] = [child for child in element if _local(child.tag) not in ("metadata", "style")]
    element.attrib = {_local(name): value for name, value in element.attrib.items()}
    element.tail = None
    if element.tag == "g":
        element.attrib.pop("id", None)
    if rules := element.get("style"):
        rules = re.sub(r"font-family:[^;]*;?", "", rules)
        for color, name in _VARIABLES.items():
            rules = rules.replace(color, f"var(--{name})")
        element.set("style", rules)


def _local(name: str) -> str:
    return name.rpartition("}")[2]
