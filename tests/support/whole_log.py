"""A small log with every kind of column, and what a report on its parts must equal."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

import truerate as tr
from support.compare import assert_close
from support.logs import expit

START = datetime(2026, 3, 1)
#: The figures that `Evaluator` does not find as `evaluate` does, or that only it has.
_BOUNDS = ("auc_bound", "base_auc_bound")


def whole_log(rows=600, seed=0):
    """Scores tie often, and lie in clusters too narrow for any tally. Some keys are missing."""
    rng = np.random.default_rng(seed)
    log_odds = rng.integers(-12, 4, rows) / 4
    score = expit(log_odds) * (1 - 1e-7 * rng.integers(1, 9, rows))
    segment, shown = rng.zipf(1.6, rows) % 5, rng.integers(1, 4, rows)
    rate = expit(log_odds + 0.3 * segment)
    return pa.table(
        {
            "click": rng.random(rows) < rate,
            "pctr": score,
            "base": (log_odds + rng.normal(0, 2, rows)).astype(np.float32),
            "w": rng.integers(0, 40, rows) / 16,
            "shown": shown,
            "clicks": rng.binomial(shown, rate),
            "seen": rng.uniform(0.5, 1, rows),
            "user": pa.array(rng.integers(0, rows // 12 + 1, rows), mask=rng.random(rows) < 0.1),
            "segment": segment,
            "media": pa.array(rng.choice(["a", "b", "c"], rows), mask=rng.random(rows) < 0.1),
            "time": [START + timedelta(minutes=int(i)) for i in rng.integers(0, 6000, rows)],
        }
    )


def _flat(report):
    """Every figure by the name that `approximate` would give it, with segments in order of key."""
    fields = list(report.fields["field"])
    keys = [repr(key) for key in zip(*(report.segments[f].tolist() for f in fields), strict=True)]
    order = np.argsort(keys).astype(int)
    segments = {
        name: values[order] for name, values in report.segments.items() if name not in fields
    }
    return sorted(keys), {
        **report.overall,
        **{f"segments.{name}": values for name, values in segments.items()},
        **{name: values for name, values in report.fields.items() if name != "field"},
        **{f"reliability.{name}": values for name, values in report.reliability.items()},
    }


def assert_same_report(actual, expected, *, but=()):
    """`but` names figures as `approximate` does."""

    def kept(figures):
        return {
            name: values
            for name, values in figures.items()
            if not any(name == skip or name.startswith((f"{skip}.", f"{skip}_")) for skip in but)
            and not (but and name.rpartition(".")[2] in _BOUNDS)
        }

    (keys, ours), (their_keys, theirs) = _flat(actual), _flat(expected)
    assert keys == their_keys
    assert_close(kept(ours), kept(theirs), rtol=1e-8, atol=1e-8)


def fit_locally(calibrator, log, *, score, label, weight=None, segments=(), **options):
    """`calibrator.fit`, from the names that `truerate.spark.fit` takes."""
    for name in ("time", "impressions", "exposure"):
        if isinstance(options.get(name), str):
            options[name] = log[options[name]]
    if segments:
        options["segments"] = log.select(segments)
    return calibrator.fit(log[score], log[label], weight and log[weight], **options)


def assert_same_fit(actual, expected, log, score="pctr"):
    assert actual.rows_seen == expected.rows_seen
    ours, theirs = actual.model_, expected.model_
    assert (ours.fields, ours.source) == (theirs.fields, theirs.source)
    # The pooled fit iterates to a tolerance, from sums that differ by rounding.
    rtol = 1e-6 if isinstance(actual, tr.SegmentCalibrator | tr.SmoothIsotonic) else 1e-9
    scores = log[score].to_numpy().astype(float)
    assert_close(ours.predict(scores, log), theirs.predict(scores, log), rtol=rtol, atol=0)
