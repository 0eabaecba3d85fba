"""A report in words: can these scores be bid on, and where are they wrong."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ._result import LEVEL, counted, span, table_of
from .table import Table, format_value

if TYPE_CHECKING:
    from .report import Report

# With enough rows every error is certain, so one must also be this large to count.
_TOLERANCE = 0.05
# The share of the predicted positives that wrong segments may misplace.
_SEGMENT_TOLERANCE = 0.01
# A PCOC whose interval reaches further from 1 than this cannot be vouched for.
_WIDEST = 0.15
# With fewer degrees of freedom, Student's intervals are over a quarter wider than normal ones.
_FEW_DEGREES = 5.5
_PRINTED_SEGMENTS = 10
_PRINTED_FIGURES = ("rows", "positives", "pcoc", "pcoc_low", "pcoc_high", "excess", "p_value")


def verdict(report: Report) -> str:
    overall = report.overall
    wrong, misplaced = _wrong_segments(report)
    segments = f"{wrong:,} of {counted(report.segments.num_rows, 'segment')}"
    segments += f" {'is' if wrong == 1 else 'are'} off by more than {_TOLERANCE:.0%}"
    faults = [
        _level_fault(overall) or _shape_fault(overall, report.reliability),
        segments if misplaced > _SEGMENT_TOLERANCE else None,
    ]
    if any(faults):
        text = f"Calibrate before bidding: {', and '.join(filter(None, faults))}."
    else:
        reach = max(1 - overall["pcoc_low"], overall["pcoc_high"] - 1)
        text = (
            f"Fit to bid on: no error of more than {_TOLERANCE:.0%} shows overall."
            if reach <= _WIDEST
            else "Too little evidence to tell whether these scores can be bid on."
        )
        text += f" But {segments}." if wrong else ""
        text += "" if reach <= _WIDEST else few_groups(overall)
    if overall["auc_high"] < 0.5:
        text += " The scores rank worse than chance, which no calibration mends."
    return text


def few_groups(overall: Mapping[str, float]) -> str:
    """A caution, if few groups are behind the intervals."""
    if not overall.get("auc_degrees", np.inf) < _FEW_DEGREES:
        return ""
    return (
        " A few groups hold most of the rows or of the positives, which can make the intervals far"
        " wider. A large unit, such as a site, belongs among the segments."
    )


def _level_fault(overall: dict[str, float]) -> str | None:
    pcoc = overall["pcoc"]
    if overall["pcoc_low"] > 1 and not overall["positives"]:
        return "the scores predict positives, and there are none"
    if not (overall["pcoc_low"] > 1 or overall["pcoc_high"] < 1) or abs(pcoc - 1) <= _TOLERANCE:
        return None
    if pcoc >= 2:
        return f"the scores are {pcoc:,.1f} times the observed rate"
    return f"the scores are {abs(pcoc - 1):.0%} too {'high' if pcoc > 1 else 'low'}"


def _shape_fault(overall: dict[str, float], bins: Table) -> str | None:
    """Errors that cancel in the total. The bins' intervals allow for groups; the floor does not."""
    predicted, ece, floor = bins["predicted"], overall["ece"], overall["ece_noise_floor"]
    gaps = bins["weight"] / overall["rows"] * np.abs(predicted - bins["observed"])
    is_certain = (predicted < bins["observed_low"]) | (predicted > bins["observed_high"])
    is_large = ece - floor > max(floor, _TOLERANCE * overall["observed"]) > 0
    if not (is_large and gaps[is_certain].sum() > ece / 2 and overall["positives"]):
        return None
    return f"from bin to bin the scores are off by {ece / overall['observed']:.0%} of the rate"


def _wrong_segments(report: Report) -> tuple[int, float]:
    """How many are certainly and far off, and the share of the positives that they misplace."""
    table, overall = report.segments, report.overall
    is_far = np.abs(table["excess"]) > _TOLERANCE * table["positives"]
    excess: NDArray[np.float64] = table["excess"][is_far & (table["p_value"] < LEVEL)]
    positives = overall["rows"] * max(overall["predicted"], overall["observed"])
    return len(excess), float(np.abs(excess).sum() / positives) if len(excess) else 0.0


def sections(report: Report) -> list[str | Table]:
    overall = report.overall
    rates = {name: format_value(overall[name]) for name in ("predicted", "observed")}
    parts: list[str | Table] = [
        report.verdict,
        f"{counted(overall['rows'], 'row')} and {counted(overall['positives'], 'positive')}: "
        f"a rate of {rates['observed']}, against {rates['predicted']} predicted.",
        _figures(overall),
    ]
    if report.fields.num_rows:
        parts += [report.fields, *_segments(report)]
    if report.approximate:
        parts.append(f"Approximate, from cells of score: {', '.join(report.approximate)}.")
    return parts


def _figures(overall: dict[str, float]) -> Table:
    notes = {
        "pcoc": "predicted over observed; 1 is right",
        "ece": f"chance alone gives {format_value(overall['ece_noise_floor'])}",
        "cal_n": "relative error in 5 bins",
        "normalized_entropy": "below 1 beats a constant",
        "log_loss": "",
        "brier": "",
        "auc": f"within {overall['auc_bound']:.1e} of exact" if overall.get("auc_bound") else "",
    }
    if "gauc" in overall:
        rows, groups = overall["gauc_coverage"], overall["gauc_group_coverage"]
        notes["gauc"] = f"covers {rows:.0%} of rows and {groups:.0%} of groups"
    if "base_auc" in overall:
        notes["base_auc"] = f"the scores add {overall['auc_gain']:+.4f} to it"
    lines = [(name, overall[name], _interval(overall, name), note) for name, note in notes.items()]
    return table_of(("figure", "value", "95% interval", "note"), lines)


def _interval(overall: dict[str, float], name: str) -> str:
    return span(overall.get(f"{name}_low", np.nan), overall.get(f"{name}_high", np.nan))


def _segments(report: Report) -> list[str | Table]:
    table = report.segments
    wrong = int((table["p_value"] < LEVEL).sum())
    searched = counted(table.num_rows, "segment")
    heading = (
        f"Allowing for a search of {searched}, {wrong:,} {'is' if wrong == 1 else 'are'} wrong "
        "beyond chance. Worst first, where excess is predicted less observed positives:"
        if wrong
        else f"Allowing for a search of {searched}, none is wrong beyond chance. The most suspect:"
    )
    shown = [*list(table)[: report.fields.num_rows], *_PRINTED_FIGURES]
    worst = Table({name: table[name][:_PRINTED_SEGMENTS] for name in shown})
    hidden = table.num_rows - worst.num_rows
    return [heading, worst, *([f"({counted(hidden, 'more segment')})"] if hidden else [])]
