"""The jobs for `exposure=`, `truerate.bias`, `truerate.auction` and the monitor."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

import truerate as tr
from benches.data import FORMATS, Array, Log, Traits
from benches.job import Job
from benches.rivals import numpy_bias as rival
from benches.run import Adapter, Run
from truerate import auction, bias

NOW = np.datetime64("2024-01-15", "us")
WINDOW = np.timedelta64(7, "D").astype("timedelta64[us]")
#: These are points of the curve's grid. Between those, NumPy draws a plainer line.
PROBES = WINDOW // np.array([128, 32, 8, 2])
POSITIONS = 10
ITEMS = 2000
CANDIDATES = 20
SLOTS = 3
EPSILON = 0.1
#: The columns of a log whose shapes reach a job.
TIMED, KEYED, UNKEYED = ("label", "time"), ("label", "group"), ("label",)


class Columns:
    """What these jobs need beside a log's own columns."""

    def __init__(self, log: Log) -> None:
        self.log, self.rng = log, np.random.default_rng([log.recipe.seed, 7])

    def unless_replaced(self, name: str, usual: Array) -> Any:
        """`usual`, unless the log's column of this name has been given a shape of its own."""
        return getattr(self.log, name) if name in self.log.replaced else usual

    def uniform(self, low: float, high: float) -> Array:
        return self.rng.uniform(low, high, self.log.rows).astype(self.log.score.dtype)

    @cached_property
    def times(self) -> tuple[Array, Array]:
        """Clicks over two weeks, of which the log's positives convert."""
        clicked = NOW - self.rng.integers(0, 2 * WINDOW.astype(int), self.log.rows)
        clicked = self.unless_replaced("time", clicked)
        delays = self.rng.exponential(86_400e6, self.log.rows).astype(np.int64)
        return clicked, np.where(self.log.label == 1, clicked + delays, np.datetime64("NaT", "us"))

    def placed(self, items: int) -> tuple[Array, Array, Array]:
        """Clicks, positions and items. The better items tend to be the higher."""
        item, quality = self.rng.integers(0, items, self.log.rows), self.rng.random(items)
        drawn = (1 - quality[item]) * POSITIONS + self.rng.normal(0, 3, self.log.rows)
        # A short log cannot link many positions.
        position = drawn.clip(0, POSITIONS - 1).astype(np.int64) // (
            1 if self.log.rows > 1000 else 4
        )
        rate = (0.1 + 0.4 * quality[item]) * (1 + position) ** -0.5
        clicks = (self.rng.random(self.log.rows) < rate).astype(np.int8)
        return clicks, position, self.unless_replaced("group", item)

    def lists(self, length: int) -> Any:
        """The id of each row's request or session, whose rows are adjacent."""
        return self.unless_replaced("group", np.arange(self.log.rows) // length)

    def sessions(self) -> tuple[Array, Array, Array]:
        """Clicks, positions and sessions."""
        return self.log.label, np.arange(self.log.rows) % POSITIONS, self.lists(POSITIONS)


@lru_cache(maxsize=1)
def _made(log: Log, make: Callable[[Columns], tuple[Any, ...]]) -> tuple[Any, ...]:
    return make(Columns(log))


def _job(
    name: str,
    make: Callable[[Columns], tuple[Any, ...]],
    ours: Callable[..., Any],
    rivals: dict[str, Callable[..., Any]],
    answer: Callable[[Any], Any] = lambda result: result,
    **options: Any,
) -> Job:
    """Every contender is called on the columns that `make` gives. `answer` is for ours alone."""

    def adapter(call: Callable[..., Any], read: Callable[[Any], Any] = lambda r: r) -> Adapter:
        return lambda log: Run(partial(call, *map(log.hold, _made(log.plain, make))), read)

    others = {rival: adapter(call) for rival, call in rivals.items()}
    return Job(name, adapter(ours, answer), others, **{"tolerance": 1e-5} | options)


def _delay_job(name: str, method: Any, theirs: Callable[..., Any]) -> Job:
    return _job(
        name,
        lambda columns: columns.times,
        lambda *times: bias.DelayCurve(window="7d", method=method).fit(*times, now=NOW),
        {"numpy": partial(theirs, now=NOW, window=WINDOW, probes=PROBES)},
        lambda curve: curve.exposure(PROBES),
        targets={"numpy": 5},
        reads=TIMED,
        tolerance=1e-3,
    )


def _position_job(name: str, method: Any, items: Callable[[int], int], theirs: Any) -> Job:
    return _job(
        name,
        lambda columns: columns.placed(items(columns.log.rows)),
        bias.PositionBias(method=method).fit,
        {"numpy": theirs},
        _exposures,
        targets={"numpy": 5},
        reads=KEYED,
    )


def _exposures(fitted: bias.PositionBias) -> Array:
    return fitted.positions_["exposure"]


def _fitted_positions(columns: Columns) -> tuple[Any, ...]:
    clicks, positions, _ = columns.placed(ITEMS)
    fitted = bias.PositionBias(method="randomized").fit(clicks, positions)
    return positions, fitted, _exposures(fitted)


def _polars_auction(ecpm: Array, request: Array) -> Array:
    place = pl.int_range(1, pl.len() + 1).over("request")
    after = pl.col("ecpm").shift(-1).over("request").fill_null(0)
    ranked = pl.DataFrame({"ecpm": ecpm, "request": request}).with_row_index()
    ranked = ranked.sort("request", "ecpm", descending=[False, True], maintain_order=True)
    won = ranked.with_columns(place=place, price=after).filter(pl.col("place") <= SLOTS)
    price = np.zeros(len(ecpm))
    price[won["index"].to_numpy()] = won["price"].to_numpy()
    return price


def _exposure_job() -> Job:
    def make(columns: Columns) -> tuple[Any, ...]:
        trained = Columns(columns.log.holdout)
        curve = bias.DelayCurve(window="7d").fit(*trained.times, now=NOW)
        knots = (WINDOW.astype(int) * np.geomspace(2.0**-24, 1, 385)).astype("timedelta64[us]")
        return NOW - columns.times[0], curve, (knots.view(np.int64), curve.exposure(knots))

    return _job(
        "DelayCurve.exposure",
        make,
        lambda age, curve, _: curve.exposure(age),
        {"numpy": lambda age, _, knots: np.interp(age.view(np.int64), *knots)},
        reads=TIMED,
        tolerance=1e-3,
    )


def _monitor(log: Log) -> Run:
    monitor, hours = tr.Monitor(), iter(range(1_704_067_200, 7_000_000_000, 3600))
    update = partial(monitor.update, log.label, log.score, segments=log.segments)
    return Run(lambda: update(time=next(hours)), lambda _: monitor.recent()["pcoc"][0])


def _numpy_monitor(log: Log) -> Run:
    monitor = rival.Monitor(log.traits.media, FORMATS)
    return Run(partial(monitor.update, log.label, log.score, log.media, log.format))


JOBS = [
    _job(
        "pcoc_exposure",
        lambda c: (c.log.label, c.log.score, c.uniform(0.1, 1)),
        lambda label, score, exposure: tr.pcoc(label, score, exposure=exposure),
        {"numpy": lambda label, score, exposure: score @ exposure / np.count_nonzero(label)},
        tolerance=1e-3,
    ),
    _job(
        "label_window",
        lambda columns: columns.times,
        partial(bias.label_window, now=NOW, window="7d"),
        {"numpy": partial(rival.label_window, now=NOW, window=WINDOW)},
        lambda table: {name: table[name].astype(np.int64) for name in table},
        reads=TIMED,
    ),
    _delay_job("DelayCurve.fit", "nonparametric", rival.product_limit),
    _delay_job("DelayCurve.fit_exponential", "exponential", rival.chapelle),
    _exposure_job(),
    _position_job("PositionBias.fit", "em", lambda rows: min(ITEMS, rows // 50), rival.position_em),
    _position_job("PositionBias.fit_sparse", "em", lambda rows: rows // 20, rival.position_em),
    _position_job(
        "PositionBias.fit_harvesting",
        "harvesting",
        lambda rows: min(ITEMS, rows // 50),
        rival.harvest,
    ),
    _job(
        "PositionBias.fit_randomized",
        lambda columns: columns.placed(ITEMS)[:2],
        bias.PositionBias(method="randomized").fit,
        {"numpy": rival.randomized},
        _exposures,
        targets={"numpy": 5},
        reads=UNKEYED,
    ),
    _job(
        "PositionBias.fit_cascade",
        Columns.sessions,
        lambda clicks, positions, sessions: bias.PositionBias(method="cascade").fit(
            clicks, positions, sessions=sessions
        ),
        {"numpy": rival.cascade},
        _exposures,
        targets={"numpy": 5},
        reads=KEYED,
    ),
    _job(
        "PositionBias.exposure",
        _fitted_positions,
        lambda positions, fitted, _: fitted.exposure(positions),
        {"numpy": lambda positions, _, exposures: exposures.take(positions)},
        reads=UNKEYED,
    ),
    _job("examined", Columns.sessions, bias.examined, {"numpy": rival.examined}, reads=KEYED),
    _job(
        "fake_negative_correction",
        lambda c: (c.log.score,),
        bias.fake_negative_correction,
        {"numpy": lambda score: np.minimum(score / (1 - score), 1)},
    ),
    _job(
        "pccem_labels",
        lambda c: (c.log.label, c.log.score, c.uniform(0.1, 1)),
        lambda label, score, exposure: bias.pccem_labels(
            lambda _: score, None, y_true=label, exposure=exposure
        ),
        {"numpy": rival.expected_labels},
    ),
    _job(
        "epsilon_greedy_propensity",
        lambda c: (c.log.label, c.rng.integers(1, CANDIDATES, c.log.rows)),
        partial(bias.epsilon_greedy_propensity, epsilon=EPSILON, slots=SLOTS),
        {"numpy": partial(rival.epsilon_greedy, epsilon=EPSILON, slots=SLOTS)},
        reads=UNKEYED,
    ),
    _job(
        "fake_negative_weights",
        lambda c: (c.log.label, c.log.score),
        bias.fake_negative_weights,
        {"numpy": lambda label, score: (1 + score) * (1 - (1 - label) * score)},
    ),
    _job(
        "propensity_weights",
        lambda c: (c.uniform(0.01, 1),),
        lambda propensity: bias.propensity_weights(propensity, clip=50).weights,
        {"numpy": partial(rival.propensity_weights, clip=50)},
        reads=UNKEYED,
        tolerance=1e-3,
    ),
    _job(
        "ecpm",
        lambda c: (c.uniform(1, 50), c.log.score, c.uniform(0, 0.2)),
        auction.ecpm,
        {"numpy": lambda bid, pctr, pcvr: 1000 * pctr * pcvr * bid},
    ),
    _job(
        "run_auction",
        lambda c: (c.unless_replaced("score", c.uniform(1, 50)), c.lists(CANDIDATES)),
        partial(auction.run_auction, slots=SLOTS),
        {"polars": _polars_auction, "numpy": partial(rival.auction, slots=SLOTS)},
        lambda table: table["price"],
        reads=("score", "group"),
    ),
    _job(
        "replay",
        lambda c: ({"y": c.log.label, "p": c.log.score, "price": c.uniform(1, 100)},),
        partial(auction.replay, label="y", price="price", scores=["p"], bid=1.0),
        {"numpy": lambda data: rival.replay(data["y"], data["p"], data["price"], bid=1.0)},
        lambda won: {name: won[name][0] for name in ("impressions", "clicks", "total_price")},
        tolerance=1e-3,
    ),
    Job(
        "Monitor.update",
        _monitor,
        {"numpy": _numpy_monitor},
        traits=Traits(media=250),
        reads=("label", "score", "media", "format"),
    ),
]
