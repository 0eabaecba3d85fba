"""The limits as docs/limits.md states them, so that the tests hold the page to the product."""

import re

from .process import TESTS


def stated(what):
    """The number in the row of a table that starts with `what`."""
    page = (TESTS.parent / "docs" / "limits.md").read_text("utf-8")
    [(number, unit)] = re.findall(rf"^\| {what}[^|]*\| ([0-9,]+) ?([KMG]iB)? \|", page, re.M)
    return int(number.replace(",", "")) * 1024 ** ["", "KiB", "MiB", "GiB"].index(unit)
