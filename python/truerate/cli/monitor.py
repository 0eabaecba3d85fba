"""`truerate monitor`: add new logs to a `Monitor` that is kept between runs."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from .._export import as_json as to_json
from .._result import counted
from ..monitor import Monitor
from ..table import format_value
from .ledger import Ledger
from .logs import Batch
from .lookalikes import TextKeys
from .new_rows import NewRows, feed_roles
from .options import Feed, Monitoring, Reading
from .state import (
    FAILED,
    NEEDS_A_LOOK,
    duration,
    kinds_in,
    latest_run,
    require_same,
    runs_in,
    tidied,
)


def monitor(score: str, feed: Feed, options: Monitoring, *, as_json: bool, reading: Reading) -> int:
    outcome, segments = feed.outcome, feed.fields
    runs, text_keys = runs_in(feed.directory, "monitor"), TextKeys(segments)
    watcher, ledger, kinds = Monitor(**asdict(options)), Ledger(), {}
    settings = {
        "--served-score": score,
        "--label": outcome.label,
        "--segment": segments,
        "--tolerance": options.tolerance,
        "--false-alarms-per-day": options.false_alarms_per_day,
        "--period": str(duration("--period", options.period)),
    }

    def arguments(batches: Iterator[Batch]) -> Iterator[dict[str, Any]]:
        names = {"y_true": outcome.label, "y_score": score, "sample_weight": outcome.weight}
        names |= {"impressions": outcome.impressions, "exposure": outcome.exposure}
        names |= {"time": feed.time}
        for batch in batches:
            text_keys.add(batch)
            given = {argument: batch.columns[name] for argument, name in names.items() if name}
            keys = {name: batch.columns[name] for name in segments}
            yield given | {"segments": keys or None, "log_negative_rate": outcome.log_negative_rate}

    with runs.writing():
        if not feed.restart and (run := latest_run(runs)):
            require_same(run.record["settings"], settings)
            watcher, kinds = run.saved["monitor"], run.record["kinds"]
            ledger = Ledger.from_record(run.record["ledger"])
        stamps, rows_before, alerts = dict(ledger.stamps), watcher.rows_seen, []
        log = NewRows(feed, score, feed_roles(feed, score, kinds), reading, ledger)
        if log.has_rows():
            with log.batches("Monitoring") as batches:
                alerts = watcher.update_all(arguments(batches))
            log.require_unchanged()
            text_keys.warn_of_lookalikes()
            kinds = kinds_in(log.roles, segments)
        if log.files or ledger.stamps != stamps:
            ledger.count_only({chunk.digest for chunk in ledger.chunks})
            record = {"settings": settings, "kinds": kinds, "ledger": tidied(ledger)}
            runs.commit(record, {"monitor": watcher.save})
        runs.prune()

    rows = watcher.rows_seen - rows_before
    if as_json:
        found = {"alerts": [*map(asdict, alerts)], "active": [*map(asdict, watcher.active)]}
        facts = {"files": len(log.files), "rows": rows, "unreadable": log.unreadable}
        print(to_json(found | facts, None))
    else:
        raised = [alert.segment for alert in alerts]
        lines = [f"Read {counted(rows, 'new row')} from {counted(len(log.files), 'file')}."]
        lines += [f"New alert: {alert}" for alert in alerts]
        lines += [f"Still active: {a}" for a in watcher.active if a.segment not in raised]
        print("\n".join(map(format_value, lines if len(lines) > 1 else [*lines, "No alerts."])))
    return FAILED if log.unreadable else NEEDS_A_LOOK if alerts else 0
