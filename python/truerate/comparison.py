"""Several scores on the same rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._names import Names, OneOrMore, pick, several
from ._result import LEVEL, Result, counted, span, table_of
from ._summary import few_groups
from ._types import Frame
from .metrics import warn_undefined
from .report import undefined_figures
from .table import Table, format_value

# The figures that have a better direction, and its sign.
_BETTER = {"auc": 1, "gauc": 1, "log_loss": -1, "normalized_entropy": -1, "brier": -1}
_PRINTED_FIGURES = ("pcoc", "ece", "log_loss", "normalized_entropy", "auc", "gauc")


class Comparison(Result):
    """What `compare` found."""

    scores: Table
    """A row for each score, the baseline first: its name as `score`, then what a report has in
    `overall`."""
    differences: Table
    """A row for each other `score` and each `figure`: its `difference` from the baseline, the
    paired 95% interval `low` to `high`, `z`, and a `p_value` allowing for the number of scores."""

    def __init__(self, scores: Table, differences: Table) -> None:
        self.scores = scores
        self.differences = differences

    @property
    def verdict(self) -> str:
        """Where each score is better or worse than the baseline."""
        baseline, *challengers = self.scores["score"]
        rows, sentences = self.differences.to_rows(), []
        for name in challengers:
            found: dict[str, list[str]] = {"better": [], "worse": []}
            for row in rows:
                if row["score"] == name and (side := _side(row)):
                    found[side].append(row["figure"])
            sides = [f"{side} in {', '.join(names)}" for side, names in found.items() if names]
            finding = ", but ".join(sides) or "neither better nor worse beyond chance"
            sentences.append(
                f"Against {format_value(baseline)}, {format_value(name)} is {finding}."
            )
        return " ".join(sentences) + few_groups(self.scores.to_rows()[0])

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain Python values. A table is a list with a dict for each row."""
        return {
            "scores": self.scores.to_rows(),
            "differences": self.differences.to_rows(),
            "verdict": self.verdict,
        }

    def _sections(self) -> list[str | Table]:
        scores = self.scores
        rows, positives = scores["rows"][0], scores["positives"][0]
        differences = [
            (
                *(row[name] for name in ("score", "figure", "difference")),
                span(row["low"], row["high"]),
                row["p_value"],
                _side(row),
            )
            for row in self.differences.to_rows()
        ]
        return [
            self.verdict,
            f"{counted(rows, 'row')} and {counted(positives, 'positive')}.",
            Table({name: scores[name] for name in ("score", *_PRINTED_FIGURES) if name in scores}),
            table_of(("score", "figure", "difference", "95% interval", "p_value", ""), differences),
        ]


def _side(row: dict[str, Any]) -> str:
    if not (row["p_value"] < LEVEL and row["figure"] in _BETTER):
        return ""
    return "better" if row["difference"] * _BETTER[row["figure"]] > 0 else "worse"


def compare(
    data: Frame,
    *,
    label: str,
    scores: Sequence[str],
    weight: str | None = None,
    group: OneOrMore = None,
    impressions: str | None = None,
    log_negative_rate: float | None = None,
    exposure: str | None = None,
) -> Comparison:
    """Compare each of the columns `scores` with the first, the baseline, on the same rows.

    The intervals are paired, so they show a gain far smaller than either score's own interval. With
    `group`, such as a user, they allow for the likeness of a group's rows, and GAUC is compared
    too. The other arguments are those of `evaluate`.

    >>> log = {"click": [0, 1, 0, 1], "old": [0.2, 0.3, 0.4, 0.8], "new": [0.2, 0.6, 0.4, 0.8]}
    >>> found = compare(log, label="click", scores=["old", "new"])
    >>> found.scores["auc"].tolist(), float(found.differences["difference"][0])
    ([0.75, 1.0], 0.25)
    """
    score_names = several("scores", scores)
    if len(score_names) < 2:
        raise ValueError(f"scores must name at least two columns; got {list(score_names)}")
    columns = pick(data, [("scores", name) for name in score_names])
    names = Names(
        label,
        score_names[0],
        weight,
        several("group", group),
        impressions=impressions,
        log_negative_rate=log_negative_rate,
        exposure=exposure,
    )
    challengers = [columns[name] for name in score_names[1:]]
    overalls, subjects, differences = _native.compare(names.pick(data), challengers)
    if undefined := undefined_figures(overalls[0]):
        warn_undefined(*undefined)
    figures = {name: [overall[name] for overall in overalls] for name in overalls[0]}
    compared = {
        "score": np.array([score_names[score] for score, _ in subjects], object),
        "figure": np.array([figure for _, figure in subjects], object),
    }
    return Comparison(
        Table({"score": np.array(score_names, object), **figures}), Table(compared | differences)
    )
