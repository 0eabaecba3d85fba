"""A log as people save it gives the result of the clean one, or a line that says why not."""

import gzip
import json
import os
import re
from pathlib import Path

import pyarrow as pa
import pytest

import truerate as tr
from support.command import COLUMNS, as_csv, as_json_lines, refusal, reported, saved, small_log
from truerate.cli.logs import lines
from truerate.cli.logs.sql import select

LOG = small_log()
CLEAN = as_csv(LOG)
BY_MEDIA = ("--segment", "media")


def evaluated(log, **options):
    return json.loads(tr.evaluate(log, label="click", score="pctr", **options).to_json())


@pytest.fixture(scope="module")
def expected():
    return evaluated(LOG, segments=["media"])


def with_column(cell):
    return CLEAN.replace("\n", f",{cell}\n").replace(cell, "note", 1)


HARMLESS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"0\.(\d+)", r'"0,\1"', CLEAN),
    "percentages": re.sub(r"0\.(\d\d)(\d*)", r"\1.\2%", CLEAN),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"(?m)^(.*),(.*),(.*)$", r'"\1","\2","\3"', CLEAN),
    "spaces round quotes": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "capitals": CLEAN.upper(),
    "booleans": CLEAN.replace("\n0,", "\nFALSE,").replace("\n1,", "\nTrue,"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": 'Report of "click, pctr\nRows:,400,\n\n' + CLEAN,
    "repeated header": CLEAN + '\ufeffclick,pctr,media\nclick,pctr,media\n"click",pctr,media',
    "repeated header without quotes": CLEAN + "CLICK,Pctr,media\n",
    "repeated header that starts with a digit": "".join(
        f"7,{line}" for line in (CLEAN + "click,pctr,media\n").splitlines(True)
    ),
    "byte-order marks of empty files": CLEAN.replace("\n", "\n\ufeff\n"),
    "long lines": with_column("x" * 300),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("7\n", "7\r\n").replace("闻\n", "闻\r"),
    "no last line end": CLEAN.rstrip("\n"),
    "separator after each row": CLEAN.replace("\n", ",\n").replace("media,", "media", 1),
    "separator after the header": CLEAN.replace("media", "media,", 1),
    "apostrophes": with_column("it's"),
    "inches": with_column('5" wide'),
    "line breaks in quotes": with_column('"a, ""b""\r\n\nc"'),
    "rows that start with #": "".join(f"#,{line}" for line in CLEAN.splitlines(True)),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_how_a_file_was_saved_does_not_matter(change, expected, any_blocks):
    assert reported(saved("log.csv", HARMLESS[change]), *BY_MEDIA) == expected


@pytest.mark.parametrize("first", [0, 1])
def test_a_byte_order_mark_in_a_key_is_kept_in_any_line(first):
    rows = ["\ufeffa,1,0.5\n", "a,0,0.5\n"]
    text = "media,click,pctr\n" + rows[first] + rows[1 - first]
    segments = reported(saved("log.csv", text), *BY_MEDIA)["segments"]
    assert {row["media"] for row in segments} == {"a", "\ufeffa"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.parquet", LOG),
        ("part-00000", {name.title(): column for name, column in LOG.items()}),
        ("log.parquet", LOG | {"media": pa.array(LOG["media"]).dictionary_encode()}),
        ("log.parquet", LOG | {"pctr": list(map(str, LOG["pctr"]))}),
        ("log.jsonl", as_json_lines(LOG)),
        ("LOG.NDJSON", "\ufeff" + as_json_lines(LOG).replace("\n", "\r\n\r\n")),
        ("log.json", as_json_lines(LOG).replace(', "media": null', "").replace('"7"', "7")),
        ("it's [a] log.csv", CLEAN),
    ],
    ids=lambda value: value if len(value) < 20 and isinstance(value, str) else "",
)
def test_the_format_does_not_matter(name, content, expected, any_blocks):
    assert reported(saved(name, content), *BY_MEDIA) == expected


def test_gzip_in_several_members(expected):
    Path("log.csv.GZ").write_bytes(
        b"".join(gzip.compress(part.encode()) for part in (CLEAN[:99], CLEAN[99:]))
    )
    assert reported("log.csv.GZ", *BY_MEDIA) == expected


def test_a_glob_of_unlike_files_reads_each_once(expected):
    def part(start, names):
        return {name: LOG[name.lower()][start : start + 100] for name in names}

    saved("logs/a.csv", as_csv(part(0, ["click", "pctr", "media"])))
    saved("logs/b.csv", as_csv(part(100, ["MEDIA", "pctr", "click"])).replace(",", ";"))
    saved("logs/c.parquet", part(200, ["pctr", "media", "click"]))
    saved("logs/d/e.jsonl", as_json_lines(part(300, ["media", "click", "pctr"])))
    saved("logs/no rows.csv", "click,pctr,media\n")
    saved("logs/_SUCCESS", "")
    os.symlink("a.csv", "logs/link.csv")
    for paths in (
        ["logs"],
        ["logs/*"],
        sorted(Path("logs").iterdir()),
        ["logs/a.csv", "logs/**/*"],
    ):
        assert reported(*paths, *BY_MEDIA) == expected


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_another_encoding_must_be_named(encoding, expected):
    saved("log.csv", CLEAN, encoding)
    assert "--encoding" in refusal("report", "log.csv", *COLUMNS)
    assert reported("log.csv", *BY_MEDIA, "--encoding", encoding) == expected


def rows_by_key(report):
    return {row["media"]: row["rows"] for row in report["segments"]}


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_ids_that_come_late_stay_distinct(name):
    late = ["007", 2**53, 2**53 + 1, 2**70, 2**70 + 1, "7.0"]
    write = as_csv if name == "log.csv" else as_json_lines
    text = write({"click": [0] + [1] * 6, "pctr": [0.5] * 7, "media": [7, *late]}).splitlines(True)
    saved(name, "".join([*text[:-7], text[-7] * 310_000, *text[-6:]]))
    assert rows_by_key(reported(name, *BY_MEDIA)) == {"7": 310_000} | {str(id): 1 for id in late}


def test_quotes_keep_what_would_be_padding_or_missing():
    saved("log.csv", 'click,pctr,media\n0,.1,a\n1,.2, a\n0,.3," a"\n1,.4,""\n0,.5,\n1,.6,NULL\n')
    assert rows_by_key(reported("log.csv", *BY_MEDIA)) == {
        "a": 2,
        " a": 1,
        "": 1,
        None: 1,
        "NULL": 1,
    }
    assert rows_by_key(reported("log.csv", *BY_MEDIA, "--missing", "NULL"))[None] == 2


def test_text_beside_parquet_takes_its_type():
    saved("a.parquet", {"click": [0], "pctr": [0.1], "media": pa.array([7], pa.int8())})
    saved("b.csv", "click,pctr,media\n1,.2,7.0\n0,.2,18446744073709551615\n0,.2,NULL\n")
    found = reported("a.parquet", "b.csv", *BY_MEDIA)
    assert rows_by_key(found) == {7: 2, 2**64 - 1: 1, None: 1}


def test_quotes_that_would_merge_rows_are_refused_or_read_as_text():
    saved("log.tsv", 'click\tpctr\tmedia\n0\t.1\t"a\n1\t.2\tb\n0\t.3\tc"\n')
    assert re.search("line 2: .* line 4.*--no-quotes", refusal("report", "log.tsv", *COLUMNS))
    assert rows_by_key(reported("log.tsv", *BY_MEDIA, "--no-quotes")) == {'"a': 1, "b": 1, 'c"': 1}


@pytest.mark.parametrize(
    ("score", "weight", "options", "value"),
    [
        ("0.5", "1.234", (), 1.234),
        ("0,5", "1,234", (), 1.234),
        ("0.5", "2,5", (), 2.5),
        ("0.5", "1,234.5", (), 1234.5),
        ("0.5", "1,234,567", (), 1234567),
        ("0,5", "1.234,5", (), 1234.5),
        ("0,5", "1\u00a0234,5", (), 1234.5),
        ("0.5", "1,234", ("--decimal", "."), 1234),
        ("0.5", "1,234", ("--decimal", ","), 1.234),
        ("0,5", "1.234", ("--decimal", ","), 1234),
        ("0.5", "1,234", (), None),
        ("0,5", "1.234", (), None),
    ],
)
def test_thousands(score, weight, options, value):
    saved("log.csv", f"click;pctr;w\n0;{score};1\n1;{score};{weight}\n")
    arguments = "log.csv", "--weight", "w", *options
    if value is None:
        cause = refusal("report", *arguments, *COLUMNS)
        assert re.search(f"line 3: the column 'w' is '{weight}'; .*--decimal", cause)
    else:
        assert reported(*arguments)["overall"]["positives"] == pytest.approx(value)


HEADER = "click,pctr,media\n"
ROW = '{"click": 0, "pctr": 0.1, "media": "a"}\n'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "a.csv: it is empty"),
        ("a.csv", HEADER, "a.csv: there are no rows"),
        (
            "a.csv",
            "Title\nclick,score,media\n0,0.1,a\n",
            "line 2: there is no column 'pctr'; the columns are 'click', 'score', 'media'",
        ),
        ("a.csv", "click,pctr,pctr,media\n", "2 columns are called 'pctr'"),
        ("a.csv", f"1,0.2,a\n{HEADER}0,0.1,a\n", "line 1: this looks like a row"),
        ("a.csv", f"Title\n{HEADER}\n0,n/a,a\n", "a.csv, line 4: the column 'pctr' is 'n/a'"),
        ("a.csv", f'{HEADER}0,.1,"a\nb"\n0,,a\n', "line 4: the column 'pctr' is ''"),
        ("a.csv", f"{CLEAN}\n-1,0.1,a\n", "line 403: the column 'click' is -1"),
        ("a.csv", f"{CLEAN}0,1.5,a\n", "line 402: the column 'pctr' is 1.5"),
        ("a.csv", f"{CLEAN}0,NaN,a\n", "line 402: the column 'pctr' is nan"),
        ("a.csv", f"{CLEAN}pctr,click,media\n", "line 402: the column 'click' is 'pctr'"),
        ("a.csv", f"{HEADER}0,0,1,a\n", "line 2: '0,0,1,a' has 4 cells, but the header has 3"),
        ("a.csv", f"{CLEAN}0,0.1", "line 402: '0,0.1' has 2 cells"),
        ("a.csv", f'{HEADER}0,0.1,"a\n{CLEAN}', "line 2: a quote is never closed"),
        ("a.csv", f'{HEADER}0,0.1,"a"b\n', "line 2: text follows a closing quote"),
        ("a.csv.gz", CLEAN, "a.csv.gz: it cannot be read as gzip"),
        ("a.jsonl", f"{ROW * 50}\n{ROW[:20]}", "line 52: "),
        ("a.jsonl", f"[{ROW.strip()}]", "is not a JSON object"),
        ("a.jsonl", ROW + ROW.replace("0.1", "null"), "line 2: the column 'pctr' is missing"),
        ("a.jsonl", ROW + ROW.replace("media", "Media"), "line 2: the name 'media' is spelled"),
        ("a.jsonl", ROW.replace("pctr", "p"), "the columns are 'click', 'p', 'media'"),
        ("a.parquet", CLEAN, "a.parquet: it cannot be read as Parquet"),
        ("a.parquet", {"click": [0], "p": [0.1]}, "no column 'pctr' or 'media'; the columns are"),
        (
            "a.parquet",
            LOG | {"click": [0] * 399 + [None]},
            "row 400: the column 'click' is missing",
        ),
        ("a.parquet", LOG | {"media": [1.0] * 399 + [0.5]}, "row 400: the column 'media' is 0.5"),
        ("a.parquet", LOG | {"pctr": [[0.1]] * 400}, "the column 'pctr' is [0.1]; it must be a"),
        ("a.parquet", LOG | {"media": [[1]] * 400}, "a.parquet: the column 'media' "),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_file_that_cannot_be_read_gets_its_cause(name, content, cause, any_blocks):
    saved("first.csv", HEADER if "no rows" in cause else CLEAN if name != "a.parquet" else HEADER)
    before = [] if "no rows" in cause else ["first.csv"]
    assert cause in refusal("report", *before, saved(name, content), *COLUMNS, *BY_MEDIA)


def test_a_download_that_was_cut_short():
    Path("log.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-4])
    assert "log.csv.gz: it cannot be read as gzip" in refusal("report", "log.csv.gz", *COLUMNS)


def test_a_line_without_an_end_is_refused_before_it_fills_memory(monkeypatch):
    monkeypatch.setattr(lines, "MAX_ROW_CHARACTERS", 100)
    assert "more than 100 characters" in refusal("report", saved("log.csv", "x" * 999), *COLUMNS)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("absent.csv", "absent.csv: no such file"),
        ("absent/*.csv", "absent/*.csv: no such file"),
        (".", "it holds no log"),
        ("s3://bucket/log.parquet", "only local files"),
        (os.devnull, "must be a file"),
    ],
)
def test_a_path_that_is_no_file(path, cause):
    assert cause in refusal("report", path, *COLUMNS)


@pytest.mark.parametrize("name", ['a"; --', "$1", "a/b~0", "*", "a.b", "[red]"])
def test_a_name_is_only_a_name(name, expected):
    log = {"click": LOG["click"], "pctr": LOG["pctr"], name: LOG["media"]}
    for path, content in {"a.csv": as_csv(log), "a.jsonl": as_json_lines(log), "a.pq": log}.items():
        assert reported(saved(path, content), "--segment", name)["overall"] == expected["overall"]


def test_duckdb_can_reach_nothing():
    one = pa.array(["log.csv"])
    saved("log.csv", CLEAN)
    with pytest.raises(ValueError, match="disabled by configuration"):
        select("(FROM read_csv('log.csv') SELECT count(*))", one)
    for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
        assert select(f"current_setting('{setting}')", one).to_pylist() == [False]
