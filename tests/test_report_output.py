"""What a report says, and that users' text stays text wherever it is shown."""

import csv
import io
import json
import pickle

import numpy as np
import pytest

import truerate as tr
from support.compare import undefined_allowed
from support.logs import expit, logit

NAMES = {"label": "label", "score": "score"}
RNG = np.random.default_rng(0)
RATE = expit(RNG.normal(-2.5, 1, 100_000))
TRUE = {"label": RNG.random(len(RATE)) < RATE, "score": RATE, "slot": np.arange(len(RATE)) % 20}
HOSTILE = ["\x1b[2Jwiped", "a\rb\nc", "\x9b31m", "\u202eevil", "<script>x</script>", "$x$"]


def scaled(score):
    return score * TRUE["label"].sum() / score.sum()


@pytest.mark.parametrize(
    ("score", "verdict"),
    [
        (RATE, "Fit to bid on: no error of more than 5% shows overall."),
        (scaled(RATE) * 1.04, "Fit to bid on"),
        (scaled(RATE) * 0.7, "Calibrate before bidding: the scores are 30% too low, and 20 of 20"),
        (scaled(expit(0.7 * logit(RATE))), "Calibrate before bidding: from bin to bin"),
        (
            RATE * np.where(TRUE["slot"], 1, 0.5),
            "Calibrate before bidding: 1 of 20 segments is off",
        ),
        (1 - RATE, "rank worse than chance"),
    ],
)
def test_the_verdict(score, verdict):
    report = tr.evaluate(TRUE | {"score": score}, **NAMES, segments="slot")
    assert verdict in report.verdict
    assert " ".join(str(report).split()).startswith(report.verdict)


@pytest.mark.parametrize(
    ("rows", "verdict"), [(300, "Too little evidence"), (100_000, "and there are none")]
)
def test_the_verdict_without_positives(rows, verdict):
    with undefined_allowed():
        report = tr.evaluate({"label": [0] * rows, "score": [0.001] * rows}, **NAMES)
    assert verdict in str(report).replace("\n", " ")


def test_the_worst_segments_are_the_certain_ones_that_misplace_most():
    cells = {
        "right and huge": (100_100, 100_000),
        "suspect": (3, 0.5),
        "wrong and small": (10, 60),
        "wrong and large": (12_000, 10_000),
    }
    label, expected = zip(*cells.values(), strict=True)
    data = {"label": label, "score": np.divide(expected, 1e7), "n": [1e7] * 4, "slot": list(cells)}
    table = tr.evaluate(data, **NAMES, impressions="n", segments="slot").segments
    assert list(table["slot"]) == [
        "wrong and large",
        "wrong and small",
        "suspect",
        "right and huge",
    ]
    assert list(table["p_value"] < 0.05) == [True, True, False, False]
    assert list(table["excess"]) == pytest.approx([-2000, 50, -2.5, -100])


def test_a_report_prints_only_its_worst_segments():
    data = TRUE | {"slot": np.char.add("slot", TRUE["slot"].astype(str))}
    report = tr.evaluate(data, **NAMES, segments="slot")
    printed = [line.split()[0] for line in str(report).splitlines() if line.startswith("slot")]
    assert printed[-10:] == list(report.segments["slot"][:10])
    assert "(10 more segments)" in str(report)


def hostile_results():
    keys = np.array(HOSTILE, object)[np.arange(len(RATE)) % len(HOSTILE)]
    name, other = "".join(HOSTILE[:3]), HOSTILE[4]
    data = TRUE | {name: keys, other: RATE / 2, "\x1b[0m": RATE}
    return [
        tr.evaluate(data, **NAMES, segments=[name]),
        tr.compare(data, label="label", scores=["\x1b[0m", other]),
        tr.ab_test(data, label="label", arm=name, segments="slot"),
    ]


def test_names_stay_text_in_a_terminal_and_a_notebook():
    for result in hostile_results():
        for text in (str(result), result.to_json()):
            assert text.replace("\n", "").isprintable()
        assert "<script>x" in str(result)
        assert "<script>" not in result._repr_html_()
        assert "&lt;script&gt;" in result._repr_html_()
        assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["新闻", None], ["新闻", None]),
        ([b"a", b"\xff"], ["a", "\\xff"]),
        (np.array([2**64 - 1, 2**53 + 1], np.uint64), [2**64 - 1, 2**53 + 1]),
        (np.array(["2024-03-01", "NaT"], "M8[D]"), ["2024-03-01T00:00:00", None]),
        ([True, False], [True, False]),
    ],
)
def test_json_is_strict_and_keeps_the_keys(keys, expected):
    data = {"label": [0, 1], "score": [0.5, 0.5], "key": keys}
    report = tr.evaluate(data, **NAMES, segments="key")
    parsed = json.loads(report.to_json(), parse_constant=pytest.fail)
    assert parsed.keys() == report.to_dict().keys()
    assert (parsed["overall"]["auc"], parsed["overall"]["cal_n"]) == (0.5, 0)
    segments = {row["key"]: row for row in parsed["segments"]}
    assert segments.keys() == set(expected)
    assert (segments[expected[0]]["pcoc"], segments[expected[0]]["pcoc_high"]) == (None, None)
    assert parsed["fields"][0]["field"] == "key"


def cells_of(table):
    return list(csv.reader(io.StringIO(table.to_csv(), newline="")))


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1", "'quoted", ""),
        *("007", "1e5", "3/4", "TRUE", "Mar-24", "SEPT2"),
    ],
)
def test_a_spreadsheet_gets_an_apostrophe_before_what_it_would_interpret(text):
    assert cells_of(tr.Table({text: np.array([text], object)})) == [[f"'{text}"]] * 2


def test_csv_keeps_plain_text_and_every_digit(tmp_path):
    table = tr.Table(
        {
            "key": np.array(['新闻, "a";=1\nb', "marketing", None], object),
            "id": [7, -7, 2**53 + 1],
            "pcoc": [1 / 3, -0.5, np.nan],
        }
    )
    assert cells_of(table)[1:] == [
        ['新闻, "a";=1\nb', "7", repr(1 / 3)],
        ["marketing", "-7", "-0.5"],
        ["", f"'{2**53 + 1}", ""],
    ]
    text = table.to_csv(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_bytes() == text.encode("utf-8-sig")


@pytest.mark.parametrize("weight", [1, 1000])
@pytest.mark.parametrize(("group", "is_said"), [("site", True), ("user", False), (None, False)])
def test_a_verdict_says_when_few_groups_make_the_intervals_wide(group, is_said, weight):
    rng, rows = np.random.default_rng(1), np.arange(4000)
    log = {"pctr": rng.uniform(0.01, 0.03, 4000), "weight": np.full(4000, weight)}
    log |= {"click": rng.random(4000) < log["pctr"], "other": log["pctr"] ** 0.9}
    log |= {"site": np.where(rows % 10, 0, rows // 10), "user": rows // 10}
    names = {"label": "click", "group": group, "weight": "weight"}
    report = tr.evaluate(log, score="pctr", **names)
    assert report.verdict.startswith("Too little evidence")
    for result in (report, tr.compare(log, scores=["pctr", "other"], **names)):
        assert ("A few groups hold most of the rows" in result.verdict) == is_said


def test_pandas_buckets_are_refused_with_the_fix():
    pd = pytest.importorskip("pandas")
    log = pd.DataFrame({"click": [0, 1, 0, 1], "pctr": [0.1, 0.2, 0.3, 0.4]})
    for buckets in (pd.qcut(log["pctr"], 2), pd.PeriodIndex(["2024", "2025"] * 2, freq="Y")):
        names = {"label": "click", "score": "pctr", "segments": ["bucket"]}
        with pytest.raises(TypeError, match=r"bucket.*\.astype\(str\)"):
            tr.evaluate(log.assign(bucket=buckets), **names)
        assert tr.evaluate(log.assign(bucket=buckets.astype(str)), **names).segments.num_rows == 2
