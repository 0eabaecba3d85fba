"""The rules that decide whether a case met its target, and the ratio table."""

from collections.abc import Mapping
from dataclasses import dataclass

from benches.containers import CONTAINERS
from benches.job import HEADLINE_ROWS, ONE_THREAD, OURS, READ, SKLEARN, Case, ours_in, out_of
from benches.text import format_ratio, format_rows, format_time, markdown, verdict

GENERAL_SPEEDUP = 2
#: Up to this size the contest is call overhead, and a call under `QUICK_CALL` seconds passes.
TINY_ROWS = 300
QUICK_CALL = 2e-6
#: A job bound by memory passes within this multiple of the time to read its columns.
READ_ALLOWANCE = 1.5

#: The best time in seconds of each contender.
Times = Mapping[str, float]


@dataclass(frozen=True)
class Goal:
    text: str
    #: None if a contender that it needs was not timed.
    met: bool | None


def _named_goal(rival: str, speedup: float, times: Times) -> Goal:
    text = f"{speedup:g}x {rival}" if speedup >= 1 else f"within {1 / speedup:g}x of {rival}"
    if rival not in times:
        return Goal(text, None)
    ratio = times[rival] / times[OURS]
    measured = format_ratio(ratio if speedup >= 1 else 1 / ratio)
    return Goal(f"{text} (is {measured})", ratio >= speedup)


def _general_goal(case: Case, times: Times) -> Goal:
    """Twice the fastest rival, or one of the two allowances."""
    rivals = [times[name] for name in case.rivals if name in times]
    met = None
    if len(rivals) == len(case.rivals):
        met = min(rivals) >= GENERAL_SPEEDUP * times[OURS]
    text = f"{GENERAL_SPEEDUP}x fastest"
    if case.rows <= TINY_ROWS:
        return Goal(f"{text} or under {QUICK_CALL * 1e6:g} µs", times[OURS] < QUICK_CALL or met)
    if READ in times:
        read = _named_goal(READ, 1 / READ_ALLOWANCE, times)
        return Goal(f"{text} or {read.text}", read.met or met)
    return Goal(text, met)


def goals(case: Case, times: Times) -> list[Goal]:
    named = [_named_goal(rival, speedup, times) for rival, speedup in case.job.targets.items()]
    if case.job.rows is not None:
        return named
    headline = case.rows == HEADLINE_ROWS and case.dtype == "float32"
    general = [] if headline and READ in case.job.targets else [_general_goal(case, times)]
    return [*(named if headline else []), *general]


def _row(case: Case, times: Times) -> list[str]:
    def ratio(rival: str | None, ours: str) -> str:
        return format_ratio(times[rival] / times[ours]) if rival in times and ours in times else ""

    fastest = min(
        (name for name in case.rivals if name in times), key=times.__getitem__, default=None
    )
    due = goals(case, times)
    outcomes = {goal.met for goal in due}
    return [
        case.job.name,
        format_rows(case.rows),
        case.dtype,
        format_time(times[OURS]),
        f"{fastest} {format_time(times[fastest])}" if fastest else "",
        ratio(fastest, OURS),
        ratio(fastest, ONE_THREAD),
        ratio(SKLEARN, OURS),
        "; ".join(goal.text for goal in due),
        "not judged" if None in outcomes and False not in outcomes else verdict(all(outcomes)),
    ]


def ratio_table(results: Mapping[Case, Times]) -> str:
    """One row per case in which truerate was timed. A ratio is the rival's time over ours."""
    header = ["job", "rows", "dtype", "ours", "fastest rival", "ratio", "one thread"]
    rows = [_row(case, times) for case, times in results.items() if OURS in times]
    return markdown([*header, "scikit-learn", "target", "result"], rows)


def container_table(results: Mapping[Case, Times]) -> str:
    """For each container, the fastest rival's time and that to convert for it, over ours."""

    def ratio(case: Case, times: Times, container: str) -> str:
        rivals = [times[name] for name in case.rivals if name in times]
        if not (rivals and {ours_in(container), out_of(container)} <= times.keys()):
            return ""
        return format_ratio((min(rivals) + times[out_of(container)]) / times[ours_in(container)])

    rows = [
        [
            case.job.name,
            format_rows(case.rows),
            case.dtype,
            *(ratio(case, times, c) for c in CONTAINERS),
        ]
        for case, times in results.items()
        if case.containers
    ]
    return markdown(["job", "rows", "dtype", *CONTAINERS], rows)


def rival_table(results: Mapping[Case, Times]) -> str:
    """Every contender's time, in nanoseconds per row."""
    rows = [
        [
            str(case),
            ", ".join(f"{name} {time / case.rows * 1e9:.4g}" for name, time in times.items()),
        ]
        for case, times in results.items()
    ]
    return markdown(["case", "ns per row"], rows)
