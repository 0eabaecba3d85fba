"""Every metric and calibrator behind one signature, so that one test can run on all of them.

A new one joins the laws and the input contract by being listed here. Whatever else takes columns
goes in `more_subjects`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pytest

import truerate as tr

from .compare import assert_close, undefined_allowed
from .logs import Log, small_log
from .roles import with_roles

ARRAYS = {"label": "y_true", "score": "y_score", "weight": "sample_weight"}

# Calibrators are compared by what they predict here. No log has the key 9999.
PROBE = Log(
    label=None,
    score=np.tile([0, 1e-4, 0.003, 0.02, 0.05, 0.11, 0.25, 0.4, 0.5, 0.63, 0.8, 0.97, 1], 5),
    key=np.repeat([0, 1, 2, 3, 9999], 13),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject:
    name: str
    run: Callable  # takes a Log, and options
    arguments: Mapping[str, str]  # the columns that it reads, and what its errors call them
    any_score: bool = False  # not only probabilities
    any_target: bool = False  # not only labels in [0, 1]
    shrinks: bool = False  # reads weights as sampling weights, and is solved by iteration
    counts_weights: bool = False  # has a size or a smoothing that is measured in weight
    takes_log_options: bool = False  # impressions and log_negative_rate
    takes_frame: bool = False  # the option `frame` makes it from a dict
    accepts_no_rows: bool = False

    def __call__(self, log, **options):
        with undefined_allowed():
            return self.run(log, **options)

    def complete(self, log):
        """`log` with any other columns that it reads."""
        return with_roles(log, self.arguments)

    def assert_agree(self, actual, expected, ignore=()):
        """The two results are the same but for rounding."""
        rtol = 1e-6 if self.shrinks else 1e-9
        assert_close(actual, expected, rtol=rtol, atol=1e-12, ignore=ignore)


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibrator(Subject):
    """Calling it fits a new calibrator and predicts the probe."""

    new: Callable
    streams: bool = False

    def _segments(self, log):
        return {"segments": log.key} if "key" in self.arguments else {}

    def _feed(self, method, log, options):
        return method(log.score, log.label, log.weight, **self._segments(log), **options)

    def fit(self, log, into=None, **options):
        return self._feed((self.new() if into is None else into).fit, log, options)

    def update(self, *batches, into=None, **options):
        calibrator = self.new() if into is None else into
        for batch in batches:
            assert self._feed(calibrator.partial_fit, batch, options) is calibrator
        return calibrator

    def predict(self, fitted, log=PROBE):
        return fitted.predict(log.score, **self._segments(log))


def _metric(function, *, grouped=False, keys="groups", strategy=None, settings=None, **traits):
    settings = {"strategy": strategy, "bins": 7} if strategy else settings or {}

    def run(log, **options):
        columns = (log.label, log.score, log.key) if grouped else (log.label, log.score)
        return function(*columns, sample_weight=log.weight, **settings | options)

    return Subject(
        name=f"{function.__name__}-{strategy}" if strategy else function.__name__,
        run=run,
        arguments=ARRAYS | ({"key": keys} if grouped else {}),
        **traits,
    )


def _named(log, *, impressions=None, exposure=None, **options):
    """A frame, and the options that name its columns."""
    data = {"y": log.label, "p": log.score, "user": log.key, "segment": log.key}
    if log.weight is not None:
        data["w"], options["weight"] = log.weight, "w"
    if impressions is not None:
        data["n"], options["impressions"] = impressions, "n"
    if exposure is not None:
        data["e"], options["exposure"] = exposure, "e"
    return data, {"label": "y", "score": "p", "segments": ["segment"], **options}


def _evaluate(log, **options):
    data, options = _named(log, **options)
    return tr.evaluate(data, group="user", **options)


def _evaluate_in_batches(log, **options):
    data, options = _named(log, **options)
    return tr.Evaluator(**options).update(data).report()


def _check(log, **options):
    data, options = _named(log, **options)
    parts = options.pop("segments")
    verdict = tr.Gate(**options).check(None, data, parts=parts)
    return verdict.pcoc if verdict.positives else 0.0


def calibrator(name, new, *, segmented=False, **traits):
    subject = Calibrator(
        name=name,
        new=new,
        run=lambda log, **options: subject.predict(subject.fit(log, **options)),
        arguments=ARRAYS | ({"key": "segments"} if segmented else {}),
        **traits,
    )
    return subject


def predictor(calibrator, name=None, wrap=lambda fitted: fitted):
    """Prediction of the log's own rows, from a fit made once."""
    fitted = cache(lambda: wrap(calibrator.fit(small_log())))
    return Subject(
        name=f"{name or calibrator.name}.predict",
        run=lambda log: calibrator.predict(fitted(), log),
        arguments={r: a for r, a in calibrator.arguments.items() if r in ("score", "key")},
        any_score=calibrator.any_score,
        accepts_no_rows=True,
    )


STRATEGIES = ["quantile", "uniform", "logit"]
AUC = _metric(tr.auc, any_score=True)
GAUC = _metric(tr.gauc, grouped=True, any_score=True)
AUC_BY_GROUP = _metric(tr.auc_by_group, grouped=True, any_score=True)
PCOC = _metric(tr.pcoc)
RELIABILITY = [_metric(tr.reliability, strategy=s, takes_log_options=True) for s in STRATEGIES]
EVALUATE = Subject(
    name="evaluate",
    run=_evaluate,
    arguments={"label": "label", "score": "score", "weight": "weight", "key": "(group|segment)"},
    takes_log_options=True,
)
EVALUATOR = Subject(
    name="Evaluator",
    run=_evaluate_in_batches,
    arguments=EVALUATE.arguments | {"key": "segment"},
    takes_log_options=True,
)
GATE = Subject(name="Gate", run=_check, arguments=EVALUATOR.arguments, takes_log_options=True)
METRICS = [
    AUC,
    GAUC,
    AUC_BY_GROUP,
    PCOC,
    *map(_metric, [tr.log_loss, tr.normalized_entropy, tr.brier]),
    *(_metric(tr.ece, strategy=strategy) for strategy in STRATEGIES),
    *RELIABILITY,
    *(
        _metric(tr.ece_noise_floor, strategy=s, shrinks=True, takes_log_options=True)
        for s in STRATEGIES[:2]
    ),
    _metric(tr.cal_n, settings={"bins": 2}),
    _metric(tr.gc_n, grouped=True, settings={"bins": 2}),
    *(_metric(f, grouped=True, keys="segments") for f in [tr.field_ece, tr.field_rce]),
    *map(_metric, [tr.ecce, tr.decompose]),
    EVALUATE,
    EVALUATOR,
    GATE,
]

_EXACT = {"any_score": True, "any_target": True}
_SHRUNK = {"shrinks": True, "streams": True, "takes_log_options": True}
ISOTONIC = calibrator("Isotonic", tr.Isotonic, **_EXACT)
STREAMING = calibrator("StreamingIsotonic", tr.StreamingIsotonic, streams=True, **_EXACT)
PRESORTED = calibrator(
    "presorted", partial(tr.StreamingIsotonic, presorted=True), streams=True, **_EXACT
)
SMOOTH = calibrator("SmoothIsotonic", tr.SmoothIsotonic, **_SHRUNK)
SEGMENT = calibrator("SegmentCalibrator", tr.SegmentCalibrator, segmented=True, **_SHRUNK)
BAYES_SIR = calibrator("BayesSIR", tr.BayesSIR, segmented=True, **_SHRUNK)
RECOMMENDED = [SMOOTH, SEGMENT]
TALLIED = [STREAMING, *RECOMMENDED, BAYES_SIR]
PLATT = calibrator("Platt", tr.Platt, counts_weights=True)
SIR = calibrator("SIR", partial(tr.SIR, bin_size=3), counts_weights=True)
PER_SEGMENT = calibrator(
    "PerSegment", lambda: tr.PerSegment(tr.Isotonic(), min_positives=0), segmented=True, **_EXACT
)
CURVES = [
    PLATT,
    calibrator(
        "Platt-score", partial(tr.Platt, input="score"), any_score=True, counts_weights=True
    ),
    calibrator("Beta", tr.Beta, counts_weights=True),
    calibrator("PriorCorrection", tr.PriorCorrection, counts_weights=True),
    SIR,
    calibrator("ILPS", tr.ILPS, shrinks=True),
    PER_SEGMENT,
]
CALIBRATORS = [ISOTONIC, PRESORTED, *TALLIED, *CURVES]

PAVA = Subject(
    name="pava",
    run=lambda log: tr.pava(log.label, sample_weight=log.weight),
    arguments={"label": "y", "weight": "sample_weight"},
    any_target=True,
)
PREDICTORS = [
    *(predictor(c) for c in [ISOTONIC, *TALLIED]),
    *(predictor(c) for c in [PLATT, SIR, PER_SEGMENT]),
    predictor(SEGMENT, "Model", lambda fitted: fitted.model_),
    predictor(SEGMENT, "CalibratorStore", tr.CalibratorStore),
]

# Those that take exposure=.
EXPOSED = [PCOC, *RELIABILITY, EVALUATE, EVALUATOR, *RECOMMENDED, BAYES_SIR]
# Those whose result describes the log as a whole, whatever its order.
SUMMARIES = [*METRICS, ISOTONIC, *TALLIED, *CURVES]
# Those that accept rows in any order.
UNORDERED = [*SUMMARIES, PAVA, *PREDICTORS]
EVERYTHING = [*UNORDERED, PRESORTED]


def each(subjects, where=lambda subject: True):
    """Run a test once for each of the subjects."""
    return pytest.mark.parametrize("subject", list(filter(where, subjects)), ids=lambda s: s.name)


def reading(role):
    return lambda subject: role in subject.arguments
