"""Times and durations: every container, and what is refused."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import truerate as tr
from support.compare import assert_close, assert_identical
from support.logs import small_log
from support.optional import pl
from support.timed import (
    FORGETFUL,
    HOUR,
    SEGMENTED,
    START,
    WITH_TIME,
    each_of,
    fit,
    hours_apart,
    predict,
    update,
)

DAY = 24 * HOUR
LOG = small_log(200)
DAYS = START + DAY * np.random.default_rng(0).integers(0, 9, len(LOG))
HOURS = hours_apart(LOG, 3)
TOKYO = dt.timezone(dt.timedelta(hours=9))


def stamps(seconds, unit="s"):
    return seconds.astype("datetime64[s]").astype(f"datetime64[{unit}]")


def zoned(seconds):
    return pd.Series(stamps(seconds, "ns")).dt.tz_localize("UTC").dt.tz_convert(TOKYO)


def in_chunks(array):
    return pa.chunked_array([array[:70], array[70:70], array[70:]])


NAIVE = {
    **{
        unit: lambda s, unit=unit: stamps(s, unit)
        for unit in ["D", "h", "6h", "m", "s", "ms", "250ms", "us", "ns"]
    },
    "strided": lambda s: np.repeat(stamps(s), 2)[::2],
    "big-endian": lambda s: stamps(s).astype(">M8[s]"),
    "column": lambda s: stamps(s)[:, None],
    "datetimes": lambda s: stamps(s).tolist(),
    "dates": lambda s: stamps(s, "D").tolist(),
    "numpy scalars": lambda s: list(stamps(s)),
    "pandas": lambda s: pd.Series(stamps(s, "us")),
    "pandas index": lambda s: pd.DatetimeIndex(stamps(s)),
    "pandas categorical": lambda s: pd.Series(stamps(s)).astype("category"),
    "polars": lambda s: pl.Series(stamps(s, "ms")),
    "polars dates": lambda s: pl.Series(stamps(s, "D")),
    "arrow": lambda s: in_chunks(pa.array(stamps(s, "ns"))),
    "arrow date64": lambda s: pa.array(stamps(s, "D")).cast(pa.date64()),
    "arrow dictionary": lambda s: in_chunks(pa.array(stamps(s, "D")).dictionary_encode()),
}
ZONED = {
    "float": lambda s: s.astype(float),
    "uint32": lambda s: s.astype(np.uint32),
    "list": lambda s: s.tolist(),
    "polars integers": pl.Series,
    "arrow decimals": lambda s: pa.array(s).cast(pa.decimal128(22, 3)),
    "datetimes": lambda s: [dt.datetime.fromtimestamp(time, TOKYO) for time in s.tolist()],
    "several zones": lambda s: [
        dt.datetime.fromtimestamp(time, [TOKYO, dt.UTC][i % 2]) for i, time in enumerate(s.tolist())
    ],
    "pandas": zoned,
    "pandas timestamps": lambda s: list(zoned(s)),
    "polars": lambda s: pl.Series(stamps(s, "us")).dt.replace_time_zone("UTC"),
    "arrow": lambda s: pa.array(s, pa.timestamp("s", "Asia/Tokyo")),
}


def daily():
    return tr.StreamingIsotonic(half_life="2d")


@pytest.mark.parametrize(
    "convert, like, unlike",
    [pytest.param(convert, stamps, zoned, id=name) for name, convert in NAIVE.items()]
    + [pytest.param(convert, zoned, stamps, id=f"zoned {name}") for name, convert in ZONED.items()],
)
def test_every_container_gives_the_same_times(convert, like, unlike):
    expected = update(fit(daily(), LOG, DAYS), LOG[:90], DAYS[:90] + DAY)
    calibrator = fit(daily(), LOG, convert(DAYS))
    with pytest.raises(ValueError, match="without a zone"):
        update(calibrator, LOG, unlike(DAYS))
    with pytest.raises(ValueError, match="without a zone"):
        calibrator.merge(fit(daily(), LOG, unlike(DAYS)))
    update(calibrator, LOG[:90], like(DAYS[:90] + DAY))
    assert_identical(predict(calibrator), predict(expected))


@pytest.mark.parametrize("unit, seconds", [("W", 7 * DAY), ("M", 31 * DAY), ("Y", 366 * DAY)])
def test_coarse_units_count_their_real_length(unit, seconds):
    time = np.datetime64("2024-01-04", unit) + np.array([0, 1], f"timedelta64[{unit}]")
    stream = tr.StreamingIsotonic(half_life=f"{seconds}s").fit([0.5, 0.5], [1, 0], time=time)
    assert_close(stream.predict([0.5]), [1 / 3])


@pytest.mark.parametrize(
    "time",
    [
        START,
        float(START),
        np.int64(START),
        dt.datetime.fromtimestamp(START, TOKYO),
        pd.Timestamp(START, unit="s", tz="UTC"),
        pa.scalar(START, pa.timestamp("s", "UTC")),
    ],
    ids=lambda time: type(time).__name__,
)
def test_one_time_stands_for_every_row(time):
    expected = update(fit(daily(), LOG, DAYS), LOG[:90], np.full(90, START))
    calibrator = update(fit(daily(), LOG, DAYS), LOG[:90], time)
    assert_identical(predict(calibrator), predict(expected))


def spoiled(column, value):
    column = column.copy()
    column[5] = value
    return column


@pytest.mark.parametrize(
    "time, error, message",
    [
        (None, ValueError, "half_life needs time="),
        (HOURS[1:], ValueError, "time has 199 rows, but y_score has 200"),
        (HOURS * 1000, ValueError, "row 0 is 17.*milliseconds"),
        (START * 1000, ValueError, "milliseconds"),
        (HOURS // DAY, ValueError, "row 0 is 19723.*seconds since 1970"),
        (pd.to_datetime(HOURS), ValueError, "row 0 is 1970-01-01T00:00:01; .*unit"),
        (stamps(HOURS * 1000), ValueError, "row 0 .*unit"),
        (spoiled(HOURS.astype(float), np.nan), ValueError, "row 5 is nan"),
        (spoiled(HOURS.astype(float), np.inf), ValueError, "row 5 is inf"),
        (spoiled(stamps(HOURS), np.datetime64("NaT", "s")), ValueError, "row 5 is missing"),
        (spoiled(zoned(HOURS), pd.NaT), ValueError, "row 5 is missing"),
        (spoiled(HOURS.tolist(), None), ValueError, "row 5 is missing"),
        (pl.Series(spoiled(stamps(HOURS).tolist(), None)), ValueError, "row 5 is missing"),
        (np.ma.array(HOURS, mask=np.arange(200) == 5), ValueError, "row 5 is missing"),
        (pd.NaT, ValueError, "missing"),
        (spoiled(list(zoned(HOURS)), dt.datetime(2024, 1, 1)), ValueError, "row 5 .*mixed"),
        (spoiled(HOURS.tolist(), dt.datetime(2024, 1, 1)), ValueError, "row 5 .*mixed"),
        ("2024-01-01", TypeError, "must be datetimes"),
        (["2024-01-01"] * 200, TypeError, "row 0 is '2024-01-01'"),
        (pl.Series(["2024-01-01"] * 200), TypeError, "must hold datetimes"),
        (HOURS > 0, TypeError, "not bools"),
        (HOURS.astype("timedelta64[s]"), TypeError, "timedelta64"),
        (pa.array(HOURS, pa.duration("s")), TypeError, "must hold datetimes"),
        (spoiled(HOURS, START + 9000 * HOUR), ValueError, "row 5 is 2025-01-10T00:00:00Z.*erase"),
        (HOURS + 9000 * HOUR, ValueError, "row 0 is 2025-01-10.*erase"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_batch_with_bad_times_is_refused_whole(time, error, message):
    for new in WITH_TIME:
        calibrator = update(new(), LOG, HOURS)
        with pytest.raises(error, match=message):
            update(calibrator, LOG, time)
        assert calibrator.rows_seen == len(LOG)
        expected = update(update(new(), LOG, HOURS), LOG[:50], START)
        assert_identical(predict(update(calibrator, LOG[:50], START)), predict(expected))


@each_of(FORGETFUL)
def test_a_batch_that_fails_later_does_not_move_the_clock(new):
    calibrator = update(new(), LOG, HOURS)
    with pytest.raises(ValueError, match="row 199 is nan"):
        update(calibrator, LOG.spoil("label", 199, np.nan), HOURS + 25 * HOUR)
    expected = update(update(new(), LOG, HOURS), LOG[:50], START)
    assert_identical(predict(update(calibrator, LOG[:50], START)), predict(expected))


@each_of(FORGETFUL)
def test_the_longest_jump_is_thirty_half_lives(new):
    calibrator = update(new(), LOG, START)
    with pytest.raises(ValueError, match="erase"):
        calibrator.merge(update(new(), LOG, START + 30 * HOUR + 1))
    assert update(calibrator, LOG, START + 30 * HOUR).rows_seen == 2 * len(LOG)


@pytest.mark.parametrize("kind", SEGMENTED)
def test_a_fit_that_never_forgets_outlives_an_outage(kind):
    calibrator = update(kind(fast_half_life="1m"), LOG, START)
    assert update(calibrator, LOG, START + 30 * DAY).rows_seen == 2 * len(LOG)


@each_of(WITH_TIME)
@pytest.mark.parametrize("learn", [fit, update])
@pytest.mark.parametrize("strays", [[5], [5, 9, 150]])
def test_strays_in_a_first_batch_are_refused(new, learn, strays):
    time, calibrator = HOURS.copy(), new()
    time[strays] += 400 * DAY * np.arange(len(strays), 0, -1)
    with pytest.raises(ValueError, match=r"row 5 .*erase"):
        learn(calibrator, LOG, time)
    assert calibrator.rows_seen == 0


@each_of(FORGETFUL)
def test_rows_from_long_ago_are_just_late(new):
    expected = update(new(), LOG[5:6], HOURS[5:6])
    nearly_all_late = spoiled(HOURS - 400 * DAY, HOURS[5])
    calibrator = update(update(new(), LOG[5:6], HOURS[5:6]), LOG, nearly_all_late)
    assert_close(predict(calibrator), predict(update(expected, LOG[5:6], HOURS[5:6])))
    others = np.arange(len(LOG)) != 5
    one_late = fit(new(), LOG, spoiled(HOURS, START - 400 * DAY))
    assert_close(predict(one_late), predict(fit(new(), LOG[others], HOURS[others])), rtol=1e-6)


@each_of(WITH_TIME)
def test_an_empty_batch_is_fine(new):
    calibrator = update(update(new(), LOG[:0], []), LOG, stamps(HOURS))
    assert_identical(predict(update(calibrator, LOG[:0], [])), predict(fit(new(), LOG, HOURS)))


@pytest.mark.parametrize("kind", [tr.StreamingIsotonic, *SEGMENTED])
def test_without_a_half_life_times_are_only_checked(kind):
    assert_identical(predict(fit(kind(), LOG, DAYS)), predict(fit(kind(), LOG, None)))
    with pytest.raises(ValueError, match="milliseconds"):
        update(kind(), LOG, DAYS * 1000)


@pytest.mark.parametrize(
    "half_life",
    [
        *["90m", "90 min", "1.5h", "1h30m", "1 hour 30 minutes", "5400s", "0.0625d"],
        dt.timedelta(minutes=90),
        np.timedelta64(90, "m"),
        np.timedelta64(5400 * 10**9, "ns"),
        pd.Timedelta("90min"),
        pa.scalar(5400, pa.duration("s")),
        "0.0625D",
    ],
    ids=repr,
)
def test_every_way_to_write_a_duration(half_life):
    stream = tr.StreamingIsotonic(half_life=half_life).fit([0.5], [1], time=START)
    stream.merge(tr.StreamingIsotonic(half_life="90m").fit([0.5], [0], time=START + 5400))
    assert_close(stream.predict([0.5]), [1 / 3])


@pytest.mark.parametrize(
    "half_life, error",
    [
        *((number, TypeError) for number in [24, 24.0, np.int64(24), True]),
        *(
            (text, ValueError)
            for text in ["24", "", "0", "0h", "-1h", "soon", "1us", "9" * 30 + "d"]
        ),
        (dt.timedelta(0), ValueError),
        (dt.timedelta(hours=-1), ValueError),
        (dt.timedelta.max, ValueError),
        (np.timedelta64("NaT", "s"), ValueError),
        (np.timedelta64(1, "M"), ValueError),
    ],
    ids=repr,
)
def test_bad_durations_are_refused(half_life, error):
    with pytest.raises(error, match="half_life"):
        fit(tr.StreamingIsotonic(half_life=half_life), LOG, HOURS)


def test_settings_that_do_not_go_together_are_refused():
    with pytest.raises(ValueError, match="presorted"):
        fit(tr.StreamingIsotonic(presorted=True, half_life="1h"), LOG, HOURS)
    for kind in SEGMENTED:
        with pytest.raises(ValueError, match="shorter than half_life"):
            fit(kind(half_life="1h", fast_half_life="60m"), LOG, HOURS)
        with pytest.raises(ValueError, match="same settings"):
            kind(half_life="1h").merge(kind(half_life="2h"))
