"""Times in text, however they are spelled, and only if they can mean one thing."""

import datetime as dt
import re

import pyarrow as pa
import pytest

from support.command import saved
from truerate.cli.logs import Log, Time, gathered
from truerate.cli.options import Reading

NOON = dt.datetime(2026, 1, 13, 12, 5)
DAY = dt.datetime(2026, 1, 13)
ZONED = NOON.replace(tzinfo=dt.UTC)


def read(*texts, time_format=None, paths=()):
    saved("log.csv", "".join(f"{text};0\n" for text in ("time", *texts)))
    log = Log(["log.csv", *paths], {"time": Time()}, Reading(time_format=time_format))
    with log.batches("") as batches:
        return gathered(list(batches))["time"].to_pylist()


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("2026-01-13", DAY),
        ("20260113", DAY),
        ("2026年1月13日", DAY),
        ("13-Jan-26", DAY),
        ("January 13th, 2026", DAY),
        ("2026-01-13T12:05:00", NOON),
        (" 2026-01-13 12:05 ", NOON),
        ("20260113120500", NOON),
        ("2026/1/13 12:05:00", NOON),
        ("13.01.2026 12:05", NOON),
        ("13/01/2026 12:05:00", NOON),
        ("1/13/2026 12:05:00 PM", NOON),
        ("1/13/26 12:05 am", NOON.replace(hour=0)),
        ("Jan 13, 2026, 1:05\u202fPM", NOON.replace(hour=13)),
        ("2026-01-13 12:05:00.123456789", NOON.replace(microsecond=123456)),
        ("2026-01-13 12:05:00,5", NOON.replace(microsecond=500000)),
        ("2026-01-13T12:05:00Z", ZONED),
        ("2026-01-13 12:05:00 UTC", ZONED),
        ("2026-01-13 20:05:00+08", ZONED),
        ("13 Jan 2026 06:35:00 -05:30", ZONED),
        ("Tue, 13 Jan 2026 12:05:00 GMT", ZONED),
        ("1768305900", ZONED.timestamp()),
        ("05/05/2026", dt.datetime(2026, 5, 5)),
    ],
)
def test_spellings(text, time):
    assert read(text) == [time]


@pytest.mark.parametrize(
    ("text", "time_format", "time"),
    [
        ("03/01/2026", "%d/%m/%Y", dt.datetime(2026, 1, 3)),
        ("03/01/2026", "%m/%d/%Y", dt.datetime(2026, 3, 1)),
        ("2026011312", "%Y%m%d%H", NOON.replace(minute=0)),
        ("13/Jan/2026:20:05:00 +0800", "%d/%b/%Y:%H:%M:%S %z", ZONED),
        ("1768305900000", "epoch-ms", ZONED),
    ],
)
def test_a_format_serves_the_rest(text, time_format, time):
    assert read(text, time_format=time_format) == [time]


def test_a_later_row_shows_the_order_of_day_and_month(any_blocks):
    early = ["03/01/2026"] * 200
    assert read(*early, "13/01/2026")[0] == dt.datetime(2026, 1, 3)
    assert read(*early, "01/13/2026")[0] == dt.datetime(2026, 3, 1)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["05/05/2026", "03/01/2026"], "ambiguous, and may be 2026-01-03 or 2026-03-01"),
        (["13/01/26"], "ambiguous, and may be 2013-01-26 or 2026-01-13"),
        (["2026011312"], "an hour or seconds since 1970"),
        (["20260113", "20260113.5"], "--time-format"),
        (["13/01/2026", "01/14/2026"], "not in the order of the file's other dates"),
        (["2026-01-13", "2026-02-30"], "--time-format"),
        (["2026-01-13", "2026-01-13 25:00"], "--time-format"),
        (["2026-01-13", "2026-01-13 12:00 CST"], "--time-format"),
        (["2026-01-13", "yesterday"], "--time-format"),
        (["2026-01-13", ""], "every row needs a time"),
        ([""], "every row needs a time"),
        (["2026-01-13 12:00", "2026-01-13 12:00Z"], "zone"),
    ],
)
def test_the_last_of_these_is_refused(texts, cause):
    place = f"log.csv, line {len(texts) + 1}: the column 'time' is {texts[-1]!r}; "
    with pytest.raises(ValueError, match=f"{re.escape(place)}.*{re.escape(cause)}"):
        read(*texts)


def test_a_time_that_does_not_have_its_format():
    with pytest.raises(ValueError, match=r"line 3: .* does not have the format '%Y'"):
        read("2026", "2026'", time_format="%Y")


def test_files_must_agree_on_having_a_zone():
    saved("naive.parquet", {"time": pa.array([NOON], pa.timestamp("ns"))})
    saved("zoned.parquet", {"time": pa.array([ZONED], pa.timestamp("ms", "Asia/Tokyo"))})
    assert read("2026-01-13", paths=["naive.parquet"]) == [DAY, NOON]
    with pytest.raises(ValueError, match=r"zoned\.parquet, row 1: .* cannot be mixed"):
        read("2026-01-13", paths=["zoned.parquet"])
