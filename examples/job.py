"""The job that both examples run: measure, fit, judge on later rows, and serve."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import truerate as tr

Log = Mapping[str, Any]

COMPARED = ["pcoc", "ece", "log_loss", "normalized_entropy", "auc", "gauc"]
WORST_SEGMENTS = 8
CANDIDATES = 5


@dataclass(frozen=True)
class Columns:
    """What the log calls each thing."""

    label: str
    score: str
    segments: Sequence[str] = ()
    group: str | None = None

    def measure(self, log: Log) -> tr.Report:
        return tr.evaluate(
            log, label=self.label, score=self.score, group=self.group, segments=self.segments
        )

    def keys(self, log: Log) -> Log:
        return {name: log[name] for name in self.segments}


def take(log: Log, rows: Any) -> Log:
    """The rows that a slice or a mask selects."""
    return {name: column[rows] for name, column in log.items()}


def run(earlier: Log, later: Log, columns: Columns) -> None:
    """Fit on `earlier`, and print what that does for `later`."""
    print("\n1. Measure the raw score on the earlier rows\n")
    print(columns.measure(earlier))

    print("\n2. Fit a calibrator on them\n")
    calibrator = tr.SegmentCalibrator().fit(
        earlier[columns.score], earlier[columns.label], segments=columns.keys(earlier)
    )
    print(calibrator.model_)

    print("\n3. Judge it on the later rows, which it has not seen\n")
    compare(calibrator.model_, later, columns)

    print("\n4. Serve it, then publish a refit that includes the later rows\n")
    serve(calibrator, later, columns)


def compare(model: tr.Model, log: Log, columns: Columns) -> None:
    rates = model.predict(log[columns.score], segments=columns.keys(log))
    before, after = columns.measure(log), columns.measure({**log, columns.score: rates})

    names = [name for name in COMPARED if name in before.overall]
    overall = {
        "metric": names,
        "before": [before.overall[name] for name in names],
        "after": [after.overall[name] for name in names],
    }
    print(tr.Table(overall))
    print("\nPCOC is predicted over observed positives, and should be 1.")
    print("ECE and the two losses should fall; AUC and GAUC should not.")
    scores = {"raw": log[columns.score], "calibrated": rates}
    paired = {"label": log[columns.label], "group": log.get(columns.group), **scores}
    group = None if columns.group is None else "group"
    print(tr.compare(paired, label="label", scores=list(scores), group=group).verdict)

    if columns.segments:
        print("\nThe segments that were worst:\n")
        print(before_and_after(before.segments, after.segments, len(columns.segments)))


def before_and_after(before: tr.Table, after: tr.Table, field_count: int) -> tr.Table:
    """Each table has its own worst first, so they are matched by their keys."""
    fields, worst = list(before)[:field_count], take(before, slice(WORST_SEGMENTS))

    def keys(table: Log) -> Iterator[tuple[Any, ...]]:
        return zip(*(table[field].tolist() for field in fields), strict=True)

    pcoc_after = dict(zip(keys(after), after["pcoc"], strict=True))
    return tr.Table(
        {
            **{name: worst[name] for name in (*fields, "rows", "positives")},
            "pcoc_before": worst["pcoc"],
            "pcoc_after": [pcoc_after[key] for key in keys(worst)],
        }
    )


def serve(calibrator: tr.SegmentCalibrator, log: Log, columns: Columns) -> None:
    request = take(log, slice(CANDIDATES))
    scores, keys = request[columns.score], columns.keys(request)

    store = tr.CalibratorStore(calibrator)
    served = {f"version_{store.version}": store.predict(scores, segments=keys)}

    # A refit learns from the raw scores, never from the served ones.
    calibrator.partial_fit(log[columns.score], log[columns.label], segments=columns.keys(log))
    version = store.publish(calibrator)
    served[f"version_{version}"] = store.predict(scores, segments=keys)
    print(tr.Table({**keys, columns.score: scores, **served}))
