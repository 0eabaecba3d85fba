"""`truerate report`: `evaluate`, on files."""

from collections.abc import Sequence
from dataclasses import asdict

from ..evaluator import Evaluator
from .logs import Key, Log, Rate, blaming, outcome_roles, roles
from .lookalikes import warn_of_lookalikes
from .measuring import is_short
from .options import Outcome, Reading
from .outputs import check_outputs, spare_logs


def report(
    logs: Sequence[str],
    *,
    score: str,
    outcome: Outcome,
    segments: Sequence[str],
    groups: Sequence[str],
    base_score: str | None,
    train_negative_rate: float | None,
    exact: bool,
    as_json: bool,
    html: str | None,
    csv: str | None,
    reading: Reading,
) -> None:
    keys = [(name, Key()) for name in (*segments, *groups)]
    log = Log(logs, roles([*outcome_roles(outcome, score), (base_score, Rate()), *keys]), reading)
    check_outputs([html, csv], log.paths)
    spare_logs([html, csv], [outcome.label, score], reading, unless="pcoc_low")

    with log.batches("Measuring") as batches:
        is_exact, batches = (True, batches) if exact or groups else is_short(batches)
        evaluator = Evaluator(
            **asdict(outcome),
            score=score,
            group=groups,
            segments=segments,
            base_score=base_score,
            train_negative_rate=train_negative_rate,
            keep_rows=is_exact,
        )
        columns = outcome.columns(score, groups) | {"base_score": base_score}
        for batch in batches:
            with blaming([batch], columns):
                evaluator.update(batch.columns)
    found = evaluator.report()
    # The table starts with a column for each field.
    for field, column in zip(dict.fromkeys(segments), found.segments.values(), strict=False):
        warn_of_lookalikes(field, column)

    if html is not None:
        found.to_html(html)
    if csv is not None:
        found.segments.to_csv(csv)
    print(found.to_json() if as_json else found)
