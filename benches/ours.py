"""The adapters for truerate itself."""

from functools import partial
from typing import Any

import truerate as tr
from benches import checks, fitted
from benches.data import Log, string_segments
from benches.run import Adapter, Run


def _metric_call(name: str, log: Log, *extra: Any, **options: Any) -> Any:
    if log.weight is not None:
        options["sample_weight"] = log.weight
    return partial(getattr(tr, name), log.label, log.score, *extra, **options)


def metric(name: str, **options: Any) -> Adapter:
    return lambda log: Run(_metric_call(name, log, **options))


def gauc(log: Log) -> Run:
    return Run(_metric_call("gauc", log, log.group))


def auc_by_group(log: Log) -> Run:
    return Run(_metric_call("auc_by_group", log, log.group), dict)


def reliability(log: Log) -> Run:
    answer = partial(checks.pick, columns=checks.RELIABILITY_COLUMNS)
    return Run(_metric_call("reliability", log, bins=15, strategy="quantile"), answer)


def evaluate(log: Log) -> Run:
    data = log.hold({"label": log.label, "score": log.score, "group": log.group, **log.fields})
    names = {name: name for name in ("label", "score", "group")}
    return Run(
        partial(tr.evaluate, data, **names, segments=list(log.plain.fields)),
        lambda report: checks.report_answer(report.overall, report.segments, report.fields),
    )


def evaluator(log: Log) -> Run:
    batches = log.frames()

    def call() -> tr.Evaluator:
        evaluator = tr.Evaluator(label="label", score="score", segments=list(log.plain.fields))
        for batch in batches:
            evaluator.update(batch)
        return evaluator

    return Run(call, lambda fed: checks.pick(fed.report().overall, ("pcoc", "log_loss")))


def compare(log: Log) -> Run:
    data = log.hold(
        {"label": log.label, "old": log.score, "new": log.challenger, "group": log.group}
    )

    def answer(found: tr.Comparison) -> dict[str, float]:
        z = dict(zip(found.differences["figure"], found.differences["z"], strict=True))
        return {name: z[name] for name in ("auc", "gauc", "log_loss", "brier")}

    return Run(
        partial(tr.compare, data, label="label", scores=["old", "new"], group="group"), answer
    )


def ab_test(log: Log) -> Run:
    data = log.hold({"label": log.label, "arm": log.arm, "group": log.group, **log.fields})
    names = {name: name for name in ("label", "arm", "group")}
    return Run(
        partial(tr.ab_test, data, **names, segments=list(log.plain.fields)),
        lambda found: {
            "ratio": 1 + found.lifts["lift"],
            "adjusted_ratio": 1 + found.lifts["adjusted_lift"],
        },
    )


def pava(log: Log, column: str = "label") -> Run:
    return Run(partial(tr.pava, getattr(log, column)))


def isotonic_fit(log: Log) -> Run:
    call = partial(tr.Isotonic().fit, log.score, log.label, log.weight)
    return Run(call, lambda model: model.predict(log.probes))


def isotonic_predict(log: Log) -> Run:
    model = tr.Isotonic().fit(log.training.score, log.training.label)
    return Run(partial(model.predict, log.score))


def _feed(stream: Any, batches: list[tuple[Any, Any]]) -> Any:
    for score, label in batches:
        stream.partial_fit(score, label)
    return stream


def streaming_fit(log: Log) -> Run:
    """One long-lived tally. Feeding it the same rows again leaves the fit as it was."""
    call = partial(_feed, tr.StreamingIsotonic(), log.batches())
    return Run(call, lambda stream: stream.predict(log.probes))


def presorted_fit(log: Log) -> Run:
    batches = log.batches()
    return Run(
        lambda: _feed(tr.StreamingIsotonic(presorted=True), batches).model_,
        lambda model: model.predict(log.probes),
    )


def smooth_fit(log: Log) -> Run:
    """Reads `model_`, so that a lazy solve is timed too."""
    fit = partial(tr.SmoothIsotonic().fit, log.score, log.label)
    return Run(lambda: fit().model_, lambda model: model.predict(log.holdout.score))


def smooth_predict(log: Log) -> Run:
    return Run(partial(fitted.smooth_model(log.training).predict, log.score))


def segment_fit(log: Log) -> Run:
    fit = partial(tr.SegmentCalibrator().fit, log.score, log.label, segments=log.segments)
    return Run(
        lambda: fit().model_, lambda model: model.predict(log.holdout.score, log.holdout.segments)
    )


def store_predict(log: Log) -> Run:
    """String keys come as Python lists, as they would from a parsed request."""
    store = tr.CalibratorStore(fitted.segment_model(log.training, log.traits.string_keys))
    segments = log.segments
    if log.traits.string_keys:
        segments = {field: keys.to_pylist() for field, keys in string_segments(log).items()}
    return Run(partial(store.predict, log.score, segments))


def predict_one(log: Log) -> Run:
    store, score = tr.CalibratorStore(fitted.segment_model(log.training)), fitted.ONE_SCORE
    keys = list(zip(log.media.tolist(), log.format.tolist(), strict=True))
    return Run(lambda: [store.predict_one(score, key) for key in keys])
