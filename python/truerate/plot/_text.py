"""Users' text in a chart: never a formula, on one line, and in a font that has its characters."""

from collections.abc import Iterable
from unicodedata import east_asian_width

from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from ..table import format_value
from ._fonts import PLACEHOLDERS, fallbacks

# The most that a label takes, in places of a terminal and in widths of its font.
_LABEL_WIDTH, _LABEL_EMS = 32, 17


class BrowserFigure(Figure):
    """A figure whose text a browser will draw, so that it matters not which fonts are here."""


def shortened(key: object, width: int) -> str:
    """A key as printable text of at most `width` places. Ids differ at the ends, which stay."""
    if isinstance(key, str) and len(key) > 2 * width:
        key = key[:width] + key[-width:]
    text = format_value(key)
    text = text if text.strip() else f'"{text}"'
    if len(_start(text, width)) == len(text):
        return text
    return f"{_start(text, width // 2)}…{_start(text[::-1], (width - 1) // 2)[::-1]}"


def _start(text: str, width: int) -> str:
    for end, char in enumerate(text):
        width -= 1 + (east_asian_width(char) in "WF")
        if width < 0:
            return text[:end]
    return text


def name_of(keys: Iterable[object]) -> str:
    """The label of a segment, or of a model. Short keys leave their room to long ones."""
    keys = list(keys)
    for width in range(_LABEL_WIDTH, 5, -1):
        name = " / ".join(shortened(key, width) for key in keys)
        if _start(name, _LABEL_WIDTH) == name:
            break
    return shortened(name, _LABEL_WIDTH)


def write(artist: Text, text: str) -> None:
    """Show printable `text` as it is. A character that no font has is written as its escape."""
    families = list(artist.get_fontfamily())
    if isinstance(artist.get_figure(root=True), BrowserFigure):
        families.append(PLACEHOLDERS)
    elif not text.isascii():
        found = fallbacks(text, artist.get_fontproperties())
        families += dict.fromkeys(filter(None, found.values()))
        text = "".join(char if found.get(char, True) else ascii(char)[1:-1] for char in text)
    artist.set(fontfamily=families, parse_math=False, usetex=False)

    # Some characters are many places wide, and would leave no room for the chart.
    font, shown, width = artist.get_fontproperties(), text, _LABEL_WIDTH
    while text_to_path.get_text_width_height_descent(shown, font, False)[0] > (
        _LABEL_EMS * font.get_size_in_points()
    ):
        width -= 1
        shown = shortened(text, width)
    artist.set_text(shown)
