"""`label_window` and `DelayCurve`."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import truerate as tr
from reference import delays as reference
from support.compare import assert_close, assert_identical
from support.containers import ArrowArrayOnly
from support.optional import pl
from support.threads import num_threads
from support.timed import HOUR, START
from truerate.bias import DelayCurve, label_window

DAY = 24 * HOUR
WINDOW = 2**16
NOW = START + 3 * WINDOW
METHODS = ["nonparametric", "exponential"]
each_method = pytest.mark.parametrize("method", METHODS)


def seconds(values):
    return (np.asarray(values, float) * 1e9).round().astype("timedelta64[ns]")


@st.composite
def clicks(draw, ages=None, delays=None):
    """Click times, conversion times, weights and keys. The first few are mature and convert."""
    ages = st.integers(-10, 2 * WINDOW) | st.sampled_from([0, WINDOW]) if ages is None else ages
    ends = st.sampled_from([0, WINDOW, WINDOW + 1])
    delays = st.integers(0, WINDOW) | st.integers(0, 100) | ends if delays is None else delays
    row = st.tuples(ages, st.none() | delays, st.sampled_from([1, 1, 0, 2.5]), st.integers(0, 2))
    rows = [
        *((2 * WINDOW, WINDOW // 8 + k, 2.5, 0) for k in range(4)),
        *draw(st.lists(row, max_size=14)),
    ]
    clicked = [NOW - age for age, *_ in rows]
    converted = [None if delay is None else NOW - age + delay for age, delay, *_ in rows]
    return clicked, converted, [row[2] for row in rows], [row[3] for row in rows]


def fit(log, method="nonparametric", segmented=False):
    clicked, converted, weights, keys = log
    curve = DelayCurve(window=f"{WINDOW}s", method=method)
    return curve.fit(clicked, converted, weights, now=NOW, segments=keys if segmented else None)


@given(clicks(), st.none() | st.integers(0, 2 * WINDOW))
def test_labels_against_the_reference(log, ago):
    since = {} if ago is None else {"since": NOW - ago}
    found = label_window(*log[:2], now=NOW, window=dt.timedelta(seconds=WINDOW), **since)
    expected = reference.label_window(*log[:2], NOW, WINDOW, **since)
    assert found["label"].tolist() == expected["label"]
    assert found["mature"].tolist() == expected["mature"]
    assert (found["age"] == seconds(expected["age"])).all()
    assert ago is None or (found["earlier_age"] == found["age"] - seconds(ago)).all()


# Every point from here on is a whole number of nanoseconds.
EXACT_POINTS = slice(48, None, 7)
AGES = seconds([point * WINDOW for point in reference.POINTS[EXACT_POINTS]])


@settings(max_examples=15)
@given(clicks())
def test_the_product_limit_against_the_reference(log):
    expected = reference.product_limit(*log[:3], NOW, WINDOW)[EXACT_POINTS]
    assert_close(fit(log).exposure(AGES), expected, rtol=1e-5, atol=2e-6)


@settings(max_examples=8)
@given(clicks())
def test_segments_product_limits_against_the_reference(log):
    curve = fit(log, segmented=True)
    for key, expected in reference.segment_product_limits(*log[:3], NOW, WINDOW, log[3]).items():
        assert_close(curve.exposure(AGES, key), expected[EXACT_POINTS], rtol=1e-5, atol=2e-6)
    assert_close(curve.exposure(AGES, 99), fit(log).exposure(AGES))


@settings(max_examples=10)
@given(
    clicks(st.sampled_from([WINDOW // 8, WINDOW // 2, 2 * WINDOW]), st.integers(60, WINDOW // 4))
)
def test_the_exponential_against_the_reference(log):
    assume(len(log[0]) > 6)
    curve, ages = fit(log, "exponential", segmented=True), np.array([0.01, 0.1, 0.5])
    for key, rate in reference.chapelle_rates(*log[:3], NOW, WINDOW, log[3]).items():
        found = curve.exposure(seconds(ages * WINDOW), 99 if key is None else key)
        assert_close(found, np.expm1(-rate * ages) / np.expm1(-rate), rtol=5e-3)


def simulated(rows, mean_delay=DAY, days=14, rate=0.1, seed=0):
    rng = np.random.default_rng(seed)
    clicked = START + rng.integers(0, int(days * DAY), rows)
    converted = clicked + np.floor(rng.exponential(mean_delay, rows))
    rate = rate((clicked - START) / DAY) if callable(rate) else rate
    return clicked, np.where(rng.random(rows) < rate, converted, np.nan), START + int(days * DAY)


def truth(hours, mean_delay=DAY):
    return np.expm1(-np.asarray(hours) * HOUR / mean_delay) / np.expm1(-7 * DAY / mean_delay)


HOURS = np.array([1, 6, 24, 72])
PROBES = seconds(HOURS * HOUR)


@each_method
def test_the_curve_is_found(method):
    clicked, converted, now = simulated(1_000_000)
    curve = DelayCurve(window="7d", method=method).fit(clicked, converted, now=now)
    assert_close(curve.exposure(PROBES), truth(HOURS), rtol=0.03)


def test_a_drifting_rate_does_not_bend_the_default_curve():
    clicked, converted, now = simulated(1_000_000, rate=lambda day: np.where(day > 11, 0.3, 0.1))
    curve = DelayCurve(window="7d").fit(clicked, converted, now=now)
    assert_close(curve.exposure(PROBES), truth(HOURS), rtol=0.03)


def test_a_log_shorter_than_the_window_needs_the_exponential():
    clicked, converted, now = simulated(1_000_000, days=2)
    with_a_stray = np.append(clicked, START - 9 * DAY), np.append(converted, START - 9 * DAY + 600)
    for times in [(clicked, converted), with_a_stray]:
        with pytest.raises(ValueError, match=r"more than 28% of the window.*exponential"):
            DelayCurve(window="7d").fit(*times, now=now)
    curve = DelayCurve(window="7d", method="exponential").fit(clicked, converted, now=now)
    assert_close(curve.exposure(PROBES), truth(HOURS), rtol=0.03)


def test_a_log_of_one_window_will_do():
    clicked, converted, now = simulated(1_000_000, days=7)
    curve = DelayCurve(window="7d").fit(clicked, converted, now=now)
    assert_close(curve.exposure(PROBES), truth(HOURS), rtol=0.04)


def test_a_log_far_too_young_is_refused():
    clicked, converted, now = simulated(100_000, days=0.05)
    clicked[0], converted[0] = START - 9 * DAY, np.nan
    with pytest.raises(ValueError, match="too little to tell"):
        DelayCurve(window="7d", method="exponential").fit(clicked, converted, now=now)


@pytest.mark.parametrize("unit", [HOUR, DAY])
def test_rounded_times_need_now_in_their_last_whole_unit(unit):
    clicked, converted, now = simulated(1_000_000, rate=0.2)
    times = clicked // unit * unit, np.where(converted < now, converted // unit * unit, np.nan)
    with pytest.raises(ValueError, match=r"rounded to 1(h|day), and no conversion is dated now"):
        DelayCurve(window="7d").fit(*times, now=now)
    for earlier in (now - unit, now - 1):
        labels = label_window(*times, now=earlier, window="7d")
        exposure = DelayCurve(window="7d").fit(*times, now=earlier).exposure(labels["age"])
        young = clicked >= now - DAY
        pcoc = tr.pcoc(labels["label"][young], np.full(young.sum(), 0.2), exposure=exposure[young])
        assert pcoc == pytest.approx(1, abs=0.035)


@each_method
def test_large_segments_get_their_own_curves_and_small_ones_are_shrunk(method):
    rng = np.random.default_rng(0)
    means = DAY * np.append([0.2, 2.5], rng.lognormal(0, 0.3, 300))
    key = rng.permutation(np.repeat(np.arange(302), [200_000, 200_000, *[100] * 300]))
    clicked, converted, now = simulated(len(key), means[key])
    curve = DelayCurve(window="7d", method=method).fit(clicked, converted, now=now, segments=key)
    for large in (0, 1):
        assert_close(curve.exposure(PROBES, large), truth(HOURS, means[large]), rtol=0.1)
    small, age = np.arange(2, 302), seconds(np.full(300, DAY))
    own = [np.nanmean(np.sign((DAY - converted + clicked)[key == k]).clip(0)) for k in small]
    errors = [np.nanstd(x - truth(24, means[small])) for x in (curve.exposure(age, small), own)]
    assert errors[0] < 0.85 * errors[1]


def test_times_rounded_to_the_day():
    means, key = np.array([0.7, 3]) * DAY, np.arange(600_000) % 2
    clicked, converted, now = simulated(len(key), means[key])
    clicked, converted = clicked // DAY * DAY, converted // DAY * DAY
    curve = DelayCurve(window="7d").fit(clicked, converted, now=now, segments=key)
    for own in (0, 1):
        days = ((converted - clicked) / DAY)[key == own]
        expected = [(days <= day).sum() / (days <= 7).sum() for day in (0, 1, 3)]
        assert_close(curve.exposure(seconds([0, DAY, 3 * DAY]), own), expected, rtol=0.05)


@each_method
@given(log=clicks())
def test_exposure_rises_strictly_from_the_click_to_the_end_of_the_window(method, log):
    ages = np.concatenate([[-1, 0], np.geomspace(0.001, WINDOW, 300), [9 * WINDOW]])
    for key in range(4):
        exposure = fit(log, method, segmented=True).exposure(seconds(ages), key)
        assert (exposure[0], *exposure[-2:]) == (0, 1, 1)
        assert (np.diff(exposure[:-1]) > 0).all()


@each_method
def test_feeding_each_hour_matches_one_fit_on_mature_labels(method):
    clicked, converted, now = simulated(3000, mean_delay=4 * HOUR, days=2, rate=0.3)
    score, key = np.random.default_rng(0).uniform(0.1, 0.5, 3000), np.arange(3000) % 5
    curve = DelayCurve(window="1d", method=method).fit(clicked, converted, now=now, segments=key)
    hourly = tr.SegmentCalibrator()
    for time in range(START, now + DAY + 1, HOUR):
        new = label_window(clicked, converted, now=time, since=time - HOUR, window="1d")
        gained = curve.exposure(new["age"], key) - curve.exposure(new["earlier_age"], key)
        hourly.partial_fit(score, new["label"], segments=key, exposure=gained)
    final = label_window(clicked, converted, now=now + DAY, window="1d")
    once = tr.SegmentCalibrator().fit(score, final["label"], segments=key)
    assert final["mature"].all()
    assert_close(hourly.predict(score, key), once.predict(score, key), rtol=1e-6)


def as_datetimes(times, unit="us"):
    return pd.to_datetime(pd.Series(times), unit="s").astype(f"datetime64[{unit}]")


def zoned(times):
    return as_datetimes(times).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")


def masked(times):
    return np.ma.array(np.nan_to_num(times).astype(np.int64), mask=np.isnan(times))


TIME_CONTAINERS = {
    "nanoseconds": lambda times: as_datetimes(times, "ns").to_numpy(),
    "seconds": lambda times: as_datetimes(times, "s").to_numpy(),
    "strided": lambda times: np.repeat(as_datetimes(times).to_numpy(), 2)[::2],
    "pandas": as_datetimes,
    "zoned": zoned,
    "datetimes": lambda times: as_datetimes(times).to_numpy().tolist(),
    "timestamps": lambda times: list(zoned(times)),
    "polars": lambda times: pl.from_pandas(as_datetimes(times, "ms")),
    "chunks": lambda times: pa.chunked_array([zoned(times[:7]), zoned(times[7:])]),
    "dictionary": lambda times: pa.array(as_datetimes(times)).dictionary_encode(),
    "nullable": lambda times: pd.array(times, "Float64").astype("Int64"),
    "masked": masked,
    "nones": lambda times: [None if time != time else time for time in times.tolist()],
}


@pytest.mark.parametrize("container", TIME_CONTAINERS)
def test_any_container_of_times_with_gaps(container):
    clicked, converted, now = simulated(1500, rate=0.4)
    convert = TIME_CONTAINERS[container]
    given = convert(clicked.astype(float)), convert(converted)
    is_plain = container in ("zoned", "timestamps", "chunks", "nullable", "masked", "nones")
    moment = now if is_plain else np.datetime64(now, "s")
    found = label_window(*given, now=moment, window="7d")
    assert_identical(found, label_window(clicked, converted, now=now, window="7d"))
    for method in METHODS:
        curves = [DelayCurve(window="7d", method=method) for _ in range(2)]
        curves[0].fit(*given, now=moment), curves[1].fit(clicked, converted, now=now)
        assert_identical(*(curve.exposure(PROBES) for curve in curves))


@pytest.mark.parametrize("nothing", [[None] * 2, pa.nulls(2), np.full(2, np.nan), [pd.NaT] * 2])
def test_a_column_without_conversions_fits_any_clock(nothing):
    clicked = np.array(["2024-01-01", "2024-01-02"], "datetime64[D]")
    assert not label_window(clicked, nothing, now=clicked[1], window="1d")["label"].any()
    with pytest.raises(ValueError, match="no click has converted"):
        DelayCurve(window="1d").fit(clicked, nothing, now=clicked[1])


def test_equal_times_in_different_units_are_equal():
    clicked = np.datetime64("2024-05-01", "ms") + np.arange(5000) * 7919
    found = label_window(clicked, clicked.astype("datetime64[ns]"), now=clicked[-1], window="1d")
    assert found["label"].all()
    assert (found["age"] == clicked[-1] - clicked).all()


@pytest.mark.parametrize(
    "convert",
    [
        lambda ages: ages.astype("timedelta64[h]"),
        lambda ages: ages.astype("timedelta64[us]").tolist(),
        lambda ages: ages[:, None],
        lambda _: ["1h", "6h", "1d", "3 days"],
        pd.Series,
        pl.Series,
        pa.array,
    ],
)
def test_any_container_of_ages(convert):
    clicked, converted, now = simulated(2000)
    curve = DelayCurve(window="7d").fit(clicked, converted, now=now)
    assert_identical(curve.exposure(convert(PROBES)), curve.exposure(PROBES))
    assert (
        curve.exposure("6h") == curve.exposure(pd.Timedelta(hours=6)) == curve.exposure(PROBES)[1]
    )


@pytest.mark.parametrize(
    ("ages", "error", "message"),
    [
        ([3600, 7200], TypeError, "age: row 0 is 3600"),
        (np.array([1.0, 2.0]), TypeError, "age must hold timedeltas"),
        (3600, TypeError, "age must hold timedeltas"),
        (np.array([1, "NaT"], "timedelta64[s]"), ValueError, "age: row 1"),
        ([dt.timedelta(1), None], ValueError, "age: row 1"),
        (np.ma.array(PROBES, mask=[0, 1, 0, 0]), ValueError, "age: row 1"),
        (["1h", "soon"], ValueError, "age: row 1 must be a duration"),
        (["1h", "300000 years"], ValueError, "age: row 1 is '300000 years'"),
        (ArrowArrayOnly([dt.timedelta(1), None]), ValueError, "age: row 1 is missing"),
        (ArrowArrayOnly([3600]), TypeError, "age must hold durations"),
        (np.timedelta64("NaT", "s"), ValueError, "age: row 0"),
    ],
)
def test_bad_ages(ages, error, message):
    with pytest.raises(error, match=message):
        fit(([NOW - WINDOW], [NOW], None, None)).exposure(ages)


def test_an_age_may_be_zero_and_one_age_stands_for_every_key():
    clicked = [NOW - WINDOW] * 40
    converted = [NOW - WINDOW + (60, WINDOW // 2)[row % 2] + row for row in range(40)]
    curve = fit((clicked, converted, None, [0, 1] * 20), segmented=True)
    assert curve.exposure("0s", 0) == curve.exposure(dt.timedelta(0), 0) < curve.exposure("1s", 0)
    assert curve.exposure(["0s"], [0]).tolist() == [curve.exposure("0s", 0)]
    expected = curve.exposure(["1h"] * 3, [0, 1, 99])
    assert len(set(expected)) == 3
    for keys in ([0, 1, 99], {"segment": [0, 1, 99]}):
        assert_identical(curve.exposure("1h", keys), expected)
    assert type(curve.exposure("1h", 1)) is float
    assert curve.exposure("1h", []).shape == (0,)


NAIVE = np.datetime64(START, "s")
CALLS = [
    lambda *times, now: label_window(*times, now=now, window="1d"),
    *(lambda *t, now, m=m: DelayCurve(window="1d", method=m).fit(*t, now=now) for m in METHODS),
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("clicked", "converted", "now", "message"),
    [
        ([START, START], [None, START - 1], NOW, "conversion_time: row 1 .* before its click"),
        ([NOW + 9, START], [NOW + 1, None], NOW, "conversion_time: row 0 .* before its click"),
        ([START, None], [None, None], NOW, "click_time: row 1 is missing"),
        (np.array([NAIVE, "NaT"], NAIVE.dtype), [None] * 2, NAIVE, "click_time: row 1 is missing"),
        (np.array([START, START * 1000]), [None] * 2, NOW, "click_time: row 1 .* milliseconds"),
        ([START, START], [None, 0], NOW, "conversion_time: row 1 .* 1980"),
        ([START], [None], NOW * 1000, "now: row 0 .* milliseconds"),
        ([NAIVE], [None], NOW, "now has a zone .* click_time has no zone"),
        ([NAIVE], [START], NAIVE, "conversion_time has a zone"),
        ([START, START], [None], NOW, "conversion_time has 1 rows"),
        (START, [START], NOW, "click_time must have a time for each row"),
    ],
)
def test_bad_times(call, clicked, converted, now, message):
    with pytest.raises(ValueError, match=message):
        call(clicked, converted, now=now)


def test_bad_settings():
    with pytest.raises(TypeError, match="window must be a timedelta"):
        label_window([START], [None], now=NOW, window=7)
    with pytest.raises(ValueError, match="since is later than now"):
        label_window([START], [None], now=NOW, since=NOW + 1, window="7d")
    with pytest.raises(ValueError, match="method must be one of"):
        DelayCurve(window="1d", method="weibull").fit([START], [START], now=NOW)
    with pytest.raises(ValueError, match="empty"):
        DelayCurve(window="1d").fit([], [], now=NOW)
    with pytest.raises(tr.NotFittedError):
        DelayCurve(window="1d").exposure("1h")
    with pytest.raises(ValueError, match="lacks the field"):
        fit(([NOW - WINDOW], [NOW], None, [1]), segmented=True).exposure("1h")
    assert label_window([], [], now=NOW, window="1d").num_rows == 0


@each_method
def test_order_threads_weight_scale_key_type_and_files_change_nothing(method, tmp_path):
    clicked, converted, now = simulated(200_000)
    rng = np.random.default_rng(1)
    key, weight = rng.zipf(1.5, 200_000) % 50, rng.uniform(0.5, 2, 200_000)
    ages, keys = np.tile(PROBES, 60), np.repeat(np.arange(60), 4)

    def fitted(rows=slice(None), scale=1.0, name=lambda key: key):
        columns = clicked[rows], converted[rows], weight[rows] * scale
        curve = DelayCurve(window="7d", method=method)
        return curve.fit(*columns, now=now, segments={"media": name(key[rows])})

    curve = fitted()
    expected = curve.exposure(ages, keys)
    with num_threads(1):
        assert_identical(fitted().exposure(ages, keys), expected)
    for other in (fitted(rng.permutation(200_000)), fitted(scale=1e-200), fitted(scale=1e200)):
        assert_close(other.exposure(ages, keys), expected, rtol=1e-6)
    as_text = fitted(name=lambda key: key.astype(str))
    assert_close(as_text.exposure(ages, keys.astype(str)), expected, rtol=1e-6)

    curve.save(tmp_path / "delays")
    loaded = tr.load(tmp_path / "delays")
    assert (loaded.window, loaded.method, loaded.fields) == (dt.timedelta(7), method, ("media",))
    for copy in (loaded, pickle.loads(pickle.dumps(curve))):
        assert_identical(copy.exposure(ages, keys), expected)
