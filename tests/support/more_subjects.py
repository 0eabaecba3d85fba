"""The rest of what takes columns. These are held to the input contract, but not to the laws.

A subject's `arguments` may name any of `roles.ROLES`; `subject.complete(log)` adds those columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import truerate as tr
from truerate import auction, bias

from .compare import undefined_allowed
from .logs import small_log
from .subjects import (
    ARRAYS,
    BAYES_SIR,
    CURVES,
    EVERYTHING,
    SEGMENT,
    SMOOTH,
    STREAMING,
    Subject,
    predictor,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Stateful(Subject):
    """Calling it feeds a new object, and reads that."""

    new: Callable
    feed: Callable  # takes the object and a Log


def _keywords(log, arguments):
    return {argument: getattr(log, role) for role, argument in arguments.items()}


def _function(function, arguments, name=None, **traits):
    """`arguments` are the function's own names for its columns."""
    return Subject(
        name=name or function.__name__,
        run=lambda log: function(**_keywords(log, arguments)),
        arguments=arguments,
        **traits,
    )


def _stateful(name, new, feed, read, arguments, **traits):
    def run(log, **options):
        feed(fresh := new(), log, **options)
        return read(fresh)

    return Stateful(name=name, run=run, new=new, feed=feed, arguments=arguments, **traits)


def _method(new, method, read, arguments, name=None, **traits):
    def feed(thing, log):
        with undefined_allowed():
            getattr(thing, method)(**_keywords(log, arguments))

    name = name or f"{type(new()).__name__}.{method}"
    return _stateful(name, new, feed, read, arguments, **traits)


def _own(*roles):
    """Columns whose arguments are named as their roles are."""
    return {role: role for role in roles}


def _fed(subject):
    """A function that gives one object of `subject`, which has seen some rows."""

    def make():
        subject.feed(thing := subject.new(), subject.complete(small_log()))
        return thing

    return cache(make)


_ADJUSTED = ARRAYS | _own("impressions", "exposure")
_SEGMENTED = _ADJUSTED | {"key": "segments", "time": "time"}
_ADJUSTED_METRICS = [
    _function(tr.pcoc, ARRAYS | _own("exposure"), "pcoc-exposure"),
    _function(tr.reliability, _ADJUSTED, "reliability-adjusted"),
    _function(tr.ece_noise_floor, ARRAYS | _own("impressions"), "ece_noise_floor-impressions"),
]

_LEARNERS = [
    _method(new, method, subject.predict, arguments, any_score=exact, any_target=exact)
    for subject, new, arguments, exact in [
        (STREAMING, partial(tr.StreamingIsotonic, half_life="1h"), ARRAYS | _own("time"), True),
        (SMOOTH, tr.SmoothIsotonic, _ADJUSTED, False),
        (SEGMENT, partial(tr.SegmentCalibrator, half_life="1h"), _SEGMENTED, False),
        (BAYES_SIR, partial(tr.BayesSIR, half_life="1h"), _SEGMENTED, False),
    ]
    for method in ("fit", "partial_fit")
]
_PREDICTORS = [
    *(predictor(c) for c in CURVES if c.name in ("Beta", "PriorCorrection", "ILPS")),
    _function(tr.PriorCorrection(0.25).inverse, {"score": "y_score"}, accepts_no_rows=True),
]


def _recent(monitor):
    return {name: monitor.recent()[name] for name in ("predicted", "observed")}


MONITOR = _method(tr.Monitor, "update", _recent, _SEGMENTED, accepts_no_rows=True)
_MONITOR_ALL = _stateful(
    "Monitor.update_all",
    tr.Monitor,
    lambda monitor, log: monitor.update_all([_keywords(log, _SEGMENTED)]),
    _recent,
    _SEGMENTED,
    accepts_no_rows=True,
)

# In a frame, a column is called as its role is; but the keys are the field "segment".
_OUTCOME = _own("label", "weight", "impressions", "exposure")
_REPORTED = _OUTCOME | {"score": "score", "rank": "base_score"}
_REPORT = _OUTCOME | {"score": "score", "base_score": "rank", "segments": ["segment"]}
_LIVE = cache(lambda: SEGMENT.fit(small_log()))
_CANDIDATE = cache(lambda: SEGMENT.fit(small_log(seed=1)))


def _frame(log, frame=dict):
    return frame({"segment" if role == "key" else role: c for role, c in log.columns().items()})


def _framed(name, call, arguments):
    def run(log, frame=dict):
        return call(_frame(log, frame))

    return Subject(name=name, run=run, arguments=arguments, takes_frame=True)


def _evaluator(name, **settings):
    return _stateful(
        name,
        partial(tr.Evaluator, **_REPORT, **settings),
        lambda evaluator, log, frame=dict: evaluator.update(_frame(log, frame)),
        tr.Evaluator.report,
        _REPORTED | {"key": "(group|segments)"},
        takes_frame=True,
    )


def _gate(name, call):
    def judged(data):
        verdict = call(tr.Gate(score="score", **_OUTCOME), data)
        # Of a comparison, only the reason has the figures.
        return list(verdict.reason.encode())

    return _framed(f"Gate.{name}", judged, _OUTCOME | {"score": "score", "key": "segments"})


def _compare(data):
    found = tr.compare(data, scores=["score", "chance"], group="segment", **_OUTCOME)
    return {name: found.differences[name] for name in ("difference", "low", "high")}


def _ab_test(data):
    columns = _own("label", "weight", "impressions", "arm")
    return tr.ab_test(data, segments=["segment"], **columns).lifts


def _replay(data):
    won = auction.replay(data, scores=["score"], **_own("label", "price", "bid"))
    return {name: column for name, column in won.items() if name != "score"}


EVALUATOR = _evaluator("Evaluator-adjusted")
_FIRST_SCORE, _SECOND_SCORE = r"scores(\[0\])?", r"scores(\[1\])?"
_FRAMED = [
    _framed("evaluate-adjusted", partial(tr.evaluate, **_REPORT), _REPORTED),
    EVALUATOR,
    _evaluator("Evaluator-keep_rows", keep_rows=True, group="segment"),
    _gate("check", lambda gate, data: gate.check(_LIVE(), data)),
    _gate("check_all", lambda gate, data: gate.check_all(_LIVE(), [data])),
    _gate("compare", lambda gate, data: gate.compare(_CANDIDATE(), _LIVE(), data)),
    _gate("judge", lambda gate, data: gate.judge(_CANDIDATE(), _LIVE(), data)),
    _framed(
        "compare",
        _compare,
        _OUTCOME | {"score": _FIRST_SCORE, "chance": _SECOND_SCORE, "key": "group"},
    ),
    _framed(
        "ab_test", _ab_test, _own("label", "weight", "impressions", "arm") | {"key": "segments"}
    ),
    _framed("replay", _replay, _own("label", "price", "bid") | {"score": _FIRST_SCORE}),
]

_CLICKS = {"time": "click_time", "conversion": "conversion_time", "now": "now"}
_DELAYS = [
    _method(
        partial(bias.DelayCurve, window="2h", method=method),
        "fit",
        lambda curve: curve.exposure(["1m", "1h", "90m"], [0, 1, 9999]),
        _CLICKS | {"weight": "sample_weight", "key": "segments"},
        f"DelayCurve-{method}",
        shrinks=True,
    )
    for method in ("nonparametric", "exponential")
]
_PLACED = {"label": "clicks", "position": "positions", "weight": "sample_weight", "key": "items"}
_POSITIONS = [
    _method(
        partial(bias.PositionBias, method=method),
        "fit",
        lambda fitted: fitted.positions_,
        _PLACED | ({"key": "sessions"} if method == "cascade" else _own("impressions")),
        f"PositionBias-{method}",
    )
    for method in ("em", "randomized", "harvesting", "cascade")
]
_DELAY_CURVE, _POSITION_BIAS = _fed(_DELAYS[0]), _fed(_POSITIONS[0])
_by_row = partial(_function, accepts_no_rows=True)
_BIAS = [
    *_DELAYS,
    *_POSITIONS,
    _by_row(
        lambda **columns: _DELAY_CURVE().exposure(**columns),
        {"age": "age", "key": "segments"},
        "DelayCurve.exposure",
    ),
    _by_row(
        lambda **columns: _POSITION_BIAS().exposure(**columns),
        {"position": "positions"},
        "PositionBias.exposure",
    ),
    _by_row(partial(bias.label_window, window="2h"), _CLICKS | _own("since"), "label_window"),
    _by_row(bias.examined, {"label": "clicks", "position": "positions", "key": "sessions"}),
    _by_row(
        bias.epsilon_greedy_propensity,
        {"label": "is_greedy", "chance": "epsilon"} | _own("candidates", "slots"),
    ),
    _function(bias.propensity_weights, {"score": "propensity", "chance": "target"}),
    _by_row(bias.fake_negative_correction, {"score": "y_score"}),
    _by_row(bias.fake_negative_weights, {"label": "y_true", "score": "y_score"}),
    Subject(
        name="pccem_labels",
        run=lambda log: bias.pccem_labels(
            lambda _: log.score, None, y_true=log.label, exposure=log.chance
        ),
        arguments={"label": "y_true", "chance": "exposure"},
        accepts_no_rows=True,
    ),
]
_AUCTIONS = [
    _by_row(
        auction.ecpm,
        {"score": "pctr", "chance": "pcvr", "price": "value"} | _own("bid", "pricing"),
    ),
    _by_row(auction.run_auction, {"price": "ecpm", "key": "requests"} | _own("bid", "floor")),
]


def _curve(y_score):
    from matplotlib.figure import Figure

    axes = tr.plot.curve(tr.PriorCorrection(0.5), y_score, log=False, ax=Figure().add_subplot())
    return axes.lines[0].get_xydata()


OTHERS = [
    *_ADJUSTED_METRICS,
    *_LEARNERS,
    *_PREDICTORS,
    MONITOR,
    _MONITOR_ALL,
    *_FRAMED,
    *_BIAS,
    *_AUCTIONS,
    _function(_curve, {"score": "y_score"}, "plot.curve", any_score=True),
]
CONTRACTED = [*EVERYTHING, *OTHERS]
