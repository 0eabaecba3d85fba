"""The calls that have no rival to be timed beside: simulators, the gate, files, pages and plots.

Each works on a log of the given size with 2,000 segments, or on what was made from that log.
"""

import argparse
import io
import warnings
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib.figure import Figure

import truerate as tr
from benches.data import Log, Recipe, Traits, make_log
from benches.text import format_rows, format_time, markdown, parse_rows
from benches.timing import best_time
from truerate import datasets, plot

NAMES: dict[str, Any] = {"label": "label", "score": "score"}
#: The rows that the simulators make for a request.
CANDIDATES, SLOTS = 8, 4


def _drawn(draw: Callable[..., Any], subject: Any) -> None:
    figure = Figure()
    draw(subject, ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def calls(log: Log, folder: Path) -> dict[str, Callable[[], Any]]:
    data = {"label": log.label, "score": log.score, **log.fields}
    calibrator = tr.SegmentCalibrator().fit(log.score, log.label, segments=log.fields)
    model, directory = calibrator.model_, tr.ModelDirectory(folder / "models")
    evaluator = tr.Evaluator(**NAMES, segments=[*log.fields]).update(data)
    report, store = evaluator.report(), tr.CalibratorStore(model)
    monitor, merged, grown = tr.Monitor(), deepcopy(calibrator), deepcopy(evaluator)
    monitor.update(log.label, log.score, segments=log.fields, time=log.time)
    plots = {"reliability": report, "pcoc_by_segment": report, "pcoc_by_size": report}
    return {
        "simulate_ad_log": partial(datasets.simulate_ad_log, log.rows),
        "simulate_auction_log": partial(datasets.simulate_auction_log, log.rows // CANDIDATES),
        "simulate_feature_log": partial(datasets.simulate_feature_log, log.rows // SLOTS),
        "Gate.judge": partial(tr.Gate(**NAMES).judge, model, model, data),
        "SegmentCalibrator.merge": partial(merged.merge, calibrator),
        "SegmentCalibrator.explain": partial(calibrator.explain, (0, 0)),
        "SegmentCalibrator.save": partial(calibrator.save, folder / "state", state=True),
        "load, with state": partial(tr.load, folder / "state"),
        "ModelDirectory.publish": partial(directory.publish, model),
        "ModelDirectory.load": directory.load,
        "CalibratorStore.publish": partial(store.publish, model),
        "Evaluator.merge": partial(grown.merge, evaluator),
        "Evaluator.report": evaluator.report,
        "Monitor.save": partial(monitor.save, folder / "monitor"),
        "Monitor.recent": monitor.recent,
        "Report.to_json": report.to_json,
        "Report.to_html": report.to_html,
        "Table.to_csv": report.segments.to_csv,
        "plot.curve": partial(_drawn, partial(plot.curve, segments=report), model),
        **{f"plot.{name}": partial(_drawn, getattr(plot, name), of) for name, of in plots.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="300,100k,10M", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tr.UndefinedMetricWarning)
    columns = {}
    for rows in map(parse_rows, options.rows.split(",")):
        log = make_log(Recipe(rows, "float32", options.seed, Traits(media=250)))
        with TemporaryDirectory() as folder:
            timed = {name: best_time(call) for name, call in calls(log, Path(folder)).items()}
        columns[format_rows(rows)] = timed
    table = [[name, *(format_time(times[name]) for times in columns.values())] for name in timed]
    print(markdown(["call", *columns], table))


if __name__ == "__main__":
    main()
