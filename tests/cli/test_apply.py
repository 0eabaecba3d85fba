"""`apply` adds the model's prediction, changes nothing else, and never harms a file."""

import csv
import datetime as dt
import decimal
import gzip
import io
import json
import os
import re
import uuid
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import truerate as tr
from support.command import (
    COLUMNS,
    as_csv,
    as_json_lines,
    fitted,
    refusal,
    saved,
    small_log,
    succeeds,
    truerate,
)
from truerate.cli.logs import lines

LOG = small_log()


def applying(log, output, *options, model="model"):
    return "apply", model, log, "--score", "pctr", "--output", output, *options


@pytest.fixture
def doubling():
    """A model that needs only the score, and whose rates are short to write."""
    tr.Isotonic().fit([0, 0.5], [0, 1]).save("model")


@pytest.fixture
def model():
    fitted(saved("fitted.parquet", LOG), "--segment", "media")
    return tr.load("model")


# Each file is written with the text that `apply` is to add in braces.
TEXTS = [
    "id,pctr{,calibrated}\n007,0.125{,0.25}\n1e3,2.5e-1{,0.5}",
    "\ufeffTitle\r\n\r\n ID ;PCTR{;calibrated}\r\n a ;0,125{;0,25}\r\n;{;}\r\n\r\nb;0,25{;0,5}\n",
    'pctr,note{,calibrated}\r"0.25", "a,""b""\n\nc" {,0.5}\r0.125,5" wide{,0.25}\r',
    'a,pctr{,calibrated}\n"","0,25"{,"0,5"}\na,pctr{,calibrated}\nNULL,"0,125"{,"0,25"}\n',
    "pctr\tnote\t{\tcalibrated}\n0.25\t=1+1{\t\t0.5}\n",
    "pctr{,calibrated}\n",
]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_keeps_every_byte(text, encoding, doubling):
    saved("log.csv", re.sub(r"\{.*?\}", "", text), encoding)
    succeeds(*applying("log.csv", "out.csv", "--encoding", encoding))
    assert Path("out.csv").read_bytes() == re.sub("[{}]", "", text).encode(encoding)


@given(
    notes=st.lists(st.text("a \",;\n\r\t#'\\é", max_size=6), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.integers(1, 60),
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
def test_any_cells_come_back(notes, separator, quoting, block, doubling, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", block)
    rows = [["id", "note", "pctr", *"abcde"], *(["007", note, "0.25", *"abcde"] for note in notes)]
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    succeeds(*applying(saved("log.csv", text.getvalue()), "out.csv"))
    with open("out.csv", encoding="utf-8", newline="") as file:
        copied = list(csv.reader(file, delimiter=separator))
    assert copied == [[*rows[0], "calibrated"], *([*row, "0.5"] for row in rows[1:])]


def test_json_lines_keep_their_text(doubling):
    row = '{"id": 123456789012345678901234567890,  "pctr":0.250, "x": {"y": [1.0]}'
    saved("log.jsonl", f"{row}}}\r\n\r\n{row}}}")
    succeeds(*applying("log.jsonl", "out.jsonl.gz", "--column", 'a"b'))
    copied = gzip.decompress(Path("out.jsonl.gz").read_bytes()).decode()
    assert copied == f'{row},"a\\"b":0.5}}\r\n\r\n{row},"a\\"b":0.5}}'


def test_parquet_keeps_its_types(doubling, any_blocks):
    row = {
        "pctr": pa.array([0.25], pa.float32()),
        "id": pa.array([2**64 - 1], pa.uint64()),
        "half": pa.array(np.array([0.1], np.float16)),
        "nanoseconds": pa.array([1], pa.timestamp("ns", "Asia/Tokyo")),
        "milliseconds": pa.array([1], pa.timestamp("ms")),
        "price": pa.array([decimal.Decimal("1.10")], pa.decimal128(9, 2)),
        "category": pa.array(["a"]).dictionary_encode(),
        "long": pa.array([None], pa.large_string()),
        "uuid": pa.array([uuid.UUID(int=1).bytes], pa.uuid()),
        "nested": pa.array([{"a": [1, None]}]),
    }
    table = pa.table(row, metadata={"owner": "ads"}).take([0] * 200)
    pq.write_table(table, "log.parquet", compression="zstd")
    succeeds(*applying("log.parquet", "out.parquet"))
    copied = pq.read_table("out.parquet")
    assert copied.drop_columns("calibrated").equals(table)
    assert copied.schema.metadata == {b"owner": b"ads"}
    assert copied["calibrated"].equals(pa.chunked_array([[0.5] * 200], pa.float32()))
    assert pq.read_metadata("out.parquet").row_group(0).column(0).compression == "ZSTD"


def test_parquet_from_spark(doubling):
    copy = b"org.apache.spark.sql.parquet.row.metadata"
    table = pa.table({"pctr": [0.25], "until": [dt.datetime(9999, 12, 31)]}, metadata={copy: "{}"})
    pq.write_table(table, "log.parquet", flavor="spark")
    succeeds(*applying("log.parquet", "out.parquet"))
    copied = pq.ParquetFile("out.parquet", coerce_int96_timestamp_unit="us")
    assert copied.schema.column(1).physical_type == "INT96"
    assert copied.read()["until"].equals(table["until"])
    assert copy not in copied.metadata.metadata


def test_parquet_from_duckdb(doubling):
    columns = """0.25::DOUBLE pctr, 1 a, 1::INT1 b, 1.5 c, uuid() d, '{}'::JSON e, TIME '01:02' f,
        now() g, [1] h, MAP {1: 'a'} i, DATE '2026-01-01' j, 'a'::BLOB k, 1::HUGEINT l"""
    duckdb.sql(f"SELECT {columns}").write_parquet("log.parquet")
    succeeds(*applying("log.parquet", "out.parquet"))
    before, after = map(duckdb.read_parquet, ("log.parquet", "out.parquet"))
    assert after.types[:-1] == before.types
    assert not before.except_(after.select("* EXCLUDE calibrated")).to_arrow_table()

    duckdb.sql("SELECT 0.25 pctr, INTERVAL 1 MONTH wait").write_parquet("log.parquet")
    assert "'wait' cannot be copied" in refusal(*applying("log.parquet", "out.parquet"))


def rates_in(path):
    if path.endswith(".jsonl"):
        return [json.loads(line)["calibrated"] for line in Path(path).read_text().splitlines()]
    frame = (
        pl.read_csv(path, infer_schema=False) if path.endswith(".csv") else pl.read_parquet(path)
    )
    return frame["calibrated"].cast(float).to_list()


KEYS = {
    "text": ("7", "007", "新闻", None),
    "padded text": ("a", " a", "b ", ""),
    "integers": (-7, 0, 2**53 + 1, 2**53),
    "integers with gaps": (7, 8, 9, None),
    "bools": (True, False, None),
    "dates": (dt.date(2026, 1, 3), dt.date(2026, 3, 1), None),
    "times": (dt.datetime(2026, 1, 3, 1), dt.datetime(2026, 1, 3, 2, 0, 0, 500)),
    "zoned times": tuple(dt.datetime(2026, 1, 3, hour, tzinfo=dt.UTC) for hour in (1, 2)),
}
WRITERS = {
    "pandas.csv": lambda log, path: pd.DataFrame(log).to_csv(path, index=False),
    "polars.csv": lambda log, path: pl.DataFrame(log).write_csv(path),
    "polars.jsonl": lambda log, path: pl.DataFrame(log).write_ndjson(path),
    "polars.parquet": lambda log, path: pl.DataFrame(log).write_parquet(path),
}


def biased_log(keys):
    """Each key has a bias of its own, so that to mistake one changes its rates."""
    log = small_log(2000, keys)
    pairs = zip(log["pctr"], log["media"], strict=True)
    return log | {"pctr": [round(score / (1 + keys.index(key)), 6) for score, key in pairs]}


@pytest.mark.parametrize("kind", KEYS)
def test_a_model_from_parquet_applies_to_the_same_log_as_text(kind):
    log = biased_log(KEYS[kind])
    fitted(saved("log.parquet", log), "--segment", "media", "--hold-out", 0)
    model = tr.load("model")
    assert len({model.predict_one(0.1, key) for key in KEYS[kind]}) == len(KEYS[kind])
    for path, write in WRITERS.items():
        write(log, path)
        succeeds(*applying(path, f"out.{path}"))
        assert rates_in(f"out.{path}") == model.predict(log["pctr"], log).tolist(), path


@pytest.mark.parametrize("kind", ["integers", "integers with gaps", "bools", "dates"])
def test_a_model_from_text_applies_to_the_same_log_as_parquet(kind):
    log = biased_log(KEYS[kind])
    WRITERS["pandas.csv"](log, "log.csv")
    fitted("log.csv", "--segment", "media", "--hold-out", 0)
    succeeds(*applying("log.csv", "out.csv"))
    succeeds(*applying(saved("log.parquet", log), "out.parquet"))
    assert rates_in("out.parquet") == rates_in("out.csv")


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        *(("integers", key) for key in ("007", "news", "7.5", "9007199254740993.0", 2**64)),
        ("dates", "03/01/2026"),
        ("dates", "2026-01-03T00:00Z"),
        ("zoned times", "2026-01-03"),
    ],
)
def test_a_key_that_is_not_of_the_models_type_is_refused(kind, key):
    fitted(saved("log.parquet", small_log(400, KEYS[kind])), "--segment", "media")
    saved("log.csv", f"pctr,media\n0.1,\n0.1,{key}\n")
    assert f"line 3: the column 'media' is '{key}'" in refusal(*applying("log.csv", "out.csv"))


def test_uuids_are_their_text():
    log = biased_log(tuple(str(uuid.UUID(int=number << 100)) for number in (10, 11, 12)))
    stored = pa.array([uuid.UUID(key).bytes for key in log["media"]], pa.uuid())
    fitted(saved("log.parquet", log | {"media": stored}), "--segment", "media")
    for path in ("log.parquet", saved("log.csv", as_csv(log))):
        succeeds(*applying(path, f"out.{path}"))
        assert rates_in(f"out.{path}") == tr.load("model").predict(log["pctr"], log).tolist()


def test_keys_that_the_model_has_never_seen_get_a_warning():
    fitted(saved("log.parquet", biased_log(("7", "8", None))), "--segment", "media")
    for key, warnings in (("7", 0), ("7.0", 1)):
        finished = truerate(*applying(saved("log.csv", f"pctr,media\n.1,{key}\n.1,\n"), "out.csv"))
        assert (finished.status, finished.errors.count("warning: no key")) == (0, warnings)


def test_several_files_go_to_a_folder(model):
    saved("logs/day=1/part.csv", as_csv(LOG))
    saved("logs/day=2/part.jsonl", as_json_lines(LOG))
    assert "must be a folder" in refusal(*applying("logs/*/*", "out.csv"))
    succeeds(*applying("logs/*/*", "out"))
    for path in ("out/day=1/part.csv", "out/day=2/part.jsonl"):
        assert rates_in(path) == model.predict(LOG["pctr"], LOG).tolist()


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (applying("logs/a.csv", "logs/../logs/a.csv"), "would replace the input"),
        (applying("logs/a.csv", "soft.csv"), "would replace the input"),
        (applying("logs/a.csv", "hard.csv"), "would replace the input"),
        (applying("soft.csv", "logs/a.csv"), "would replace the input"),
        (applying("logs/*.csv", "linked/"), "would replace the input"),
        (applying("logs/a.csv", "model"), "would replace the input"),
        (applying("logs/a.csv", "logs/b.csv"), "it is a log"),
        (applying("logs/a.csv", os.devnull), "must be a regular file"),
        (applying("logs/a.csv", "absent/out.csv"), "its folder does not exist"),
        (applying("logs/a.csv", "out.parquet"), "must be CSV"),
        (applying("logs/a.csv", "out.csv", "--column", "Click"), "it has a column 'Click'"),
        (applying("logs/b.csv", "earlier.csv"), "logs/b.csv, line 402: the column 'pctr' is 2"),
        (applying("logs/*.csv", "new/folder/"), "logs/b.csv, line 402"),
        (applying("logs/a.csv", "out.csv", model="logs/b.csv"), "logs/b.csv: "),
        (applying("logs/a.csv", "out.csv", model="absent"), "absent: No such file"),
        (("fit", "logs/*", *COLUMNS, "--output", "hard.csv"), "would replace the input"),
        (("report", "logs/*", *COLUMNS, "--html", "soft.csv"), "would replace the input"),
        (("report", "logs/a.csv", *COLUMNS, "--csv", "logs/b.csv"), "it is a log"),
        (("report", "logs/a.csv", *COLUMNS, "--csv", "x", "--html", "./x"), "the other output"),
    ],
)
def test_a_failure_leaves_every_file_as_it_was(arguments, cause):
    tr.SmoothIsotonic().fit(LOG["pctr"], LOG["click"]).save("model")
    saved("logs/a.csv", as_csv(LOG))
    saved("logs/b.csv", as_csv(LOG) + "0,2,a\n")
    saved("earlier.csv", "pctr,calibrated\n")
    os.symlink("logs/a.csv", "soft.csv")
    os.symlink("logs", "linked")
    os.link("logs/a.csv", "hard.csv")
    before = everything()
    assert cause in refusal(*arguments)
    assert everything() == before


def test_an_earlier_output_is_replaced_by_rename_and_keeps_its_permissions(doubling):
    os.chmod(saved("out.csv", "pctr,calibrated\n"), 0o600)
    with open("out.csv") as reader:
        succeeds(*applying(saved("log.csv", "pctr\n0.25\n"), "out.csv"))
        assert reader.read() == "pctr,calibrated\n"
    assert Path("out.csv").read_text() == "pctr,calibrated\n0.25,0.5\n"
    assert os.stat("out.csv").st_mode & 0o777 == 0o600
