"""`truerate fit`: judge a calibrator on rows that it has not seen, then add them and save it."""

from collections.abc import Sequence
from dataclasses import asdict

from .._export import as_json as to_json
from .._result import counted
from ..evaluator import Evaluator
from ..report import Report
from ..table import Table, format_value
from .hold_out import HoldOut
from .hold_out import hold_out as choose_rows
from .learning import Learner
from .logs import Log, blaming, timed_roles
from .measuring import is_short
from .options import Reading
from .outputs import check_outputs, spare_logs
from .terminal import warn

_FIGURES = ("pcoc", "pcoc_low", "pcoc_high", "ece", "log_loss", "normalized_entropy", "auc")
# With this many positives, chance alone moves PCOC by about a tenth.
_FEW_POSITIVES = 100


def fit(
    logs: Sequence[str],
    learner: Learner,
    *,
    output: str,
    integers: Sequence[str],
    hold_out: str,
    state: bool,
    as_json: bool,
    reading: Reading,
) -> None:
    wanted = timed_roles(
        learner.outcome, learner.score, learner.time, learner.segments, integers, {}
    )
    log = Log(logs, wanted, reading)
    check_outputs([output], log.paths)
    spare_logs([output], [learner.score], reading)

    held, fitted_rows = choose_rows(log, hold_out, learner.time), 0
    with log.batches("Fitting") as batches:
        for batch in held.part(batches, held=False) if held else batches:
            learner.learn(batch)
            fitted_rows += len(batch)
    if held and not fitted_rows:
        raise ValueError(f"holding out {held.description} leaves no row to fit; lower --hold-out")
    reports = _judge(log, learner, held) if held else {}
    calibrator = learner.fitted()
    calibrator.save(output, state=state)
    learner.text_keys.warn_of_lookalikes()
    learner.text_keys.note_integers()

    rows = calibrator.rows_seen
    if as_json:
        judged = {name: report.to_dict() for name, report in reports.items()}
        split = held and {"rows": rows - fitted_rows, "which": held.description}
        facts = {"model": output, "calibrator": learner.name, "rows": rows, "held_out": split}
        print(to_json(facts | judged, None))
    else:
        if held:
            print(f"{learner.name} was fitted on {counted(fitted_rows, 'row')}, and judged on the")
            print(f"{rows - fitted_rows:,} held out from that fit: {held.description}.\n")
            print(_before_and_after(reports))
        print(f"Saved {format_value(output)}, fitted on all {counted(rows, 'row')}.")
    if reports and reports["after"].overall["log_loss"] > reports["before"].overall["log_loss"]:
        warn("on the rows held out, the calibrated score has a worse log loss than the raw one")


def _judge(log: Log, learner: Learner, held: HoldOut) -> dict[str, Report]:
    """Measure the held rows under the fit so far, and only then let the learner have them."""
    model, score, outcome = learner.fitted().model_, learner.score, learner.outcome
    with log.batches("Judging") as batches:
        is_exact, batches = is_short(held.part(batches, held=True))
        before, after = (
            Evaluator(**asdict(outcome), score=score, segments=learner.segments, keep_rows=is_exact)
            for _ in range(2)
        )
        for batch in batches:
            with blaming([batch], outcome.columns(score)):
                before.update(batch.columns)
            after.update(batch.columns | {score: learner.predict(model, batch)})
            learner.learn(batch)
    if not before.rows_seen:
        raise ValueError("there are too few rows to hold any out; pass --hold-out 0")
    return {"before": before.report(), "after": after.report()}


def _before_and_after(reports: dict[str, Report]) -> str:
    overall = reports["before"].overall
    names = [name for name in _FIGURES if name in overall]
    columns = {side: [report.overall[name] for name in names] for side, report in reports.items()}
    lines = [
        f"{Table({'figure': names} | columns)}\n",
        "PCOC is predicted over observed positives, and should be 1.",
        "The errors and losses should fall, and AUC should not.",
    ]
    if (positives := overall["positives"]) < _FEW_POSITIVES:
        lines.append(f"With only {positives:g} positives, a change either way may be chance.")
    return "\n".join(lines) + "\n"
