"""Segment names that a page or a chart might misread, and reports that have them."""

import numpy as np

import truerate as tr

from .compare import undefined_allowed
from .logs import click_log

#: Each name, and how it is to be shown.
SHOWN = {
    "<script>alert(1)</script>": "<script>alert(1)</script>",
    '"><img src=x>&amp;': '"><img src=x>&amp;',
    "</text></svg>{{ 7*7 }}": "</text></svg>{{ 7*7 }}",
    "$1 to $5": "$1 to $5",
    r"$\frac{$": r"$\frac{$",
    "_hidden": "_hidden",
    "#d9531e font-family:": "#d9531e font-family:",
    "a\nb\0\x1b[31m\u202e": r"a\nb\x00\x1b[31m\u202e",
    "": '""',
    None: "(missing)",
}
CHINESE = "今日头条"
LONG = ["https://" + "x" * 65_000 + "/end", "W" * 32, "‱" * 32, "\U0010fffd" * 32, CHINESE * 50]


def report_of(names, field="media", rows=3000, **options):
    log = click_log(rows)
    keys = np.array(names, object)[np.arange(rows) % len(names)]
    data = {"y": log.label, "p": log.score, "user": log.key, field: keys}
    return tr.evaluate(data, label="y", score="p", segments=[field], **options)


def small_report(labels, scores, **options):
    data = {"y": labels, "p": scores, "media": np.arange(len(labels)) % 40}
    with undefined_allowed():
        return tr.evaluate(data, label="y", score="p", segments=["media"], **options)


#: Labels and scores at the edge of what can be drawn.
DEGENERATE = {
    "one_row": ([1], [0.5]),
    "no_positives": ([0] * 50, np.linspace(0.001, 0.01, 50)),
    "all_zero": ([0] * 50, [0.0] * 50),
    "certain": ([0, 1] * 25, [0.0, 1.0] * 25),
    "tiny": ([0] * 49 + [1], np.geomspace(5e-324, 1e-300, 50)),
}
