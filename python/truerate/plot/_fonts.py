"""Installed fonts for the characters, such as Chinese ones, that a chart's own font lacks."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font

# Matplotlib's own font of boxes, which are about as wide as Chinese characters.
PLACEHOLDERS = "Last Resort High-Efficiency"
_REGULAR = 400
# A font that is damaged, or that has only bitmaps.
_UNUSABLE = (OSError, RuntimeError, NotImplementedError)


def fallbacks(text: str, font: FontProperties) -> dict[str, str | None]:
    """For each character of `text` that `font` lacks, a family that has it, if there is one."""
    own = get_font(findfont(font))
    return {
        char: next((name for name in _families() if char in _characters(name)), None)
        for char in text
        if not own.get_char_index(ord(char))
    }


@cache
def _families() -> list[str]:
    """The installed families that have an upright style of middling weight, sans serif first."""
    # Matplotlib lists the fonts once, and would miss one that was installed for these very names.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(*_UNUSABLE):
            fontManager.addfont(path)
    upright = [f for f in fontManager.ttflist if f.style == "normal" and f.name != PLACEHOLDERS]
    names = {font.name for font in upright if font.weight == _REGULAR}
    for font in upright:
        # Some common Chinese fonts come only in medium, and matplotlib logs each use of those.
        if font.weight == _REGULAR + 100 and font.name not in names:
            fontManager.ttflist.append(replace(font, weight=_REGULAR))
            names.add(font.name)
    return sorted(names, key=lambda name: ("Sans" not in name, name))


@cache
def _characters(family: str) -> str:
    with suppress(*_UNUSABLE):
        font = get_font(findfont(FontProperties(family=[family])))
        return "".join(map(chr, font.get_charmap())) if font.scalable else ""
    return ""
