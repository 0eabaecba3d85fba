"""The charts show the figures that they are given, and users' text as text."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import truerate as tr
from support.logs import click_log
from support.process import error_without
from support.segment_names import CHINESE, DEGENERATE, LONG, SHOWN, report_of, small_report
from truerate import plot
from truerate.plot import _fonts
from truerate.plot._axes import NEUTRAL, TOO_HIGH, TOO_LOW

LOG = click_log(20_000)
BINS = tr.reliability(LOG.label, LOG.score)
BY_KEY = tr.SegmentCalibrator().fit(LOG.score, LOG.label, segments={"media": LOG.key % 3})


@pytest.fixture
def ax(caplog):
    """Axes that must then draw without a warning, raised or logged."""
    figure = Figure(figsize=(5, 4), dpi=50, layout="constrained")
    yield figure.add_subplot()
    figure.savefig(io.BytesIO(), format="raw")
    assert not [r for r in caplog.get_records("call") + caplog.records if r.levelname == "WARNING"]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def marks(ax, marker, color=None):
    lines = [line for line in ax.lines if line.get_marker() == marker]
    return np.vstack([line.get_xydata() for line in lines if color in (None, line.get_color())])


def test_reliability_shows_rates_band_and_rows(ax):
    assert plot.reliability(BINS, ax=ax) is ax
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    np.testing.assert_array_equal(marks(ax, "o").T, [BINS["predicted"], BINS["observed"]])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert {*BINS["observed_low"], *BINS["observed_high"]} == set(band)
    assert [bar.get_height() for bar in ax.child_axes[0].patches] == BINS["weight"].tolist()


def test_high_rates_get_linear_axes(ax):
    assert plot.reliability(tr.reliability([0, 1], [0.3, 0.8]), ax=ax).get_xscale() == "linear"
    assert plot.reliability(BINS, log=False, ax=Figure().add_subplot()).get_xscale() == "linear"


def test_a_rate_of_zero_is_a_triangle_in_view(ax):
    plot.reliability(tr.reliability([0, 0, 0, 1], [0.01, 0.01, 0.02, 0.02]), ax=ax)
    ((across, up),) = marks(ax, "v")
    assert across == 0.01 and ax.get_ylim()[0] < up < 0.5


def test_models_names_stay_text(ax):
    names = ["_hidden", r"$\frac{$", "$1 to $5"]
    plot.reliability(dict.fromkeys(names, BINS), ax=ax)
    assert legend(ax) == [*names, "Perfect calibration"]
    assert len({line.get_color() for line in ax.lines if line.get_marker() == "o"}) == 3


def test_segments_have_the_colour_of_their_finding(ax):
    shown = np.array([1000, 1000, 1000, 1000])
    log = {"y": [20, 400, 105, 0], "p": [0.1] * 4, "n": shown, "media": list("abcd")}
    report = tr.evaluate(log, label="y", score="p", impressions="n", segments=["media"])
    assert plot.pcoc_by_segment(report, ax=ax) is ax
    assert row_names(ax) == ["media", *"bdac"]
    np.testing.assert_allclose(marks(ax, "o", TOO_LOW), [[0.25, 0]])
    np.testing.assert_allclose(marks(ax, ">", TOO_HIGH), [[ax.get_xlim()[1], 1]])
    np.testing.assert_allclose(marks(ax, "o", TOO_HIGH), [[5, 2]])
    np.testing.assert_allclose(marks(ax, "o", NEUTRAL), [[100 / 105, 3]])
    interval = [report.segments[end][3] for end in ("pcoc_low", "pcoc_high")]
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], interval)


def test_segment_names_stay_text(ax):
    plot.pcoc_by_segment(report_of(list(SHOWN), field="$_$"), ax=ax)
    assert set(row_names(ax)) == {"$_$", *SHOWN.values()}


def test_long_names_keep_their_ends(ax):
    plot.pcoc_by_segment(report_of(LONG), ax=ax)
    assert all("…" in name for name in row_names(ax)[1:])
    assert any(name.startswith("https://") and name.endswith("/end") for name in row_names(ax))


def test_chinese_gets_a_font_that_has_it(ax):
    if None in _fonts.fallbacks(CHINESE, ax.title.get_fontproperties()).values():
        pytest.skip("no Chinese font is installed")
    assert row_names(plot.pcoc_by_segment(report_of([CHINESE]), ax=ax)) == ["media", CHINESE]


def test_without_such_a_font_it_is_escaped(ax, monkeypatch):
    monkeypatch.setattr(_fonts, "_families", list)
    assert row_names(plot.pcoc_by_segment(report_of(["头条"]), ax=ax))[1] == r"\u5934\u6761"


@pytest.mark.parametrize(("segments", "drawn"), [(300, 300), (6000, 2500)])
def test_by_size_draws_all_segments_or_says_how_many(ax, segments, drawn):
    plot.pcoc_by_size(report_of(range(segments), rows=30_000), ax=ax)
    assert sum(len(marks(ax, marker)) for marker in "ov^") == drawn
    assert ("2,500 of 6,000" in ax.get_xlabel()) == (drawn < segments)


@pytest.mark.parametrize("rows", DEGENERATE.values(), ids=DEGENERATE)
@pytest.mark.parametrize("log", [False, True])
def test_degenerate_bins(ax, rows, log):
    plot.reliability(small_report(*rows), log=log, ax=ax)
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


def test_a_curve_is_what_its_calibrator_predicts(ax):
    fitted = {"steps": tr.Isotonic(), "_smooth": tr.SmoothIsotonic()}
    for calibrator in fitted.values():
        calibrator.fit(LOG.score, LOG.label)
    assert plot.curve(fitted, LOG.score, ax=ax) is ax
    assert legend(ax) == [*fitted, "No change"]
    assert ax.get_xlim() == (LOG.score.min(), LOG.score.max())
    for line, calibrator in zip(ax.lines, fitted.values(), strict=False):
        np.testing.assert_array_equal(line.get_ydata(), calibrator.predict(line.get_xdata()))


@pytest.mark.parametrize("fitted", [BY_KEY, BY_KEY.model_, tr.CalibratorStore(BY_KEY)], ids=type)
def test_curves_by_segment(fitted):
    ax = plot.curve(fitted, segments=[2, (0,), {"media": 1}, None], ax=Figure().add_subplot())
    assert legend(ax) == ["2", "0", "1", "(missing)", "No change"]
    for line, key in zip(ax.lines, [2, 0, 1, None], strict=False):
        assert line.get_ydata()[9] == pytest.approx(
            BY_KEY.model_.predict_one(line.get_xdata()[9], key)
        )


def test_curves_of_a_reports_worst_segments(ax):
    report = report_of(range(8))
    plot.curve(BY_KEY, segments=report, ax=ax)
    assert legend(ax)[:-1] == [*map(str, report.segments["media"][:5])]


def test_a_curve_of_real_numbers(ax):
    plot.curve(tr.Isotonic().fit([-3, 0, 5], [-1, 2, 7]), [-3, 5], ax=ax)
    assert (ax.get_xscale(), legend(ax)) == ("linear", ["Calibrated"])


def test_without_axes_there_is_a_new_figure():
    matplotlib.use("agg")
    first, second = plot.reliability(BINS), plot.reliability(BINS)
    assert first.figure is not second.figure
    pyplot.close("all")


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "^bins must", lambda: plot.reliability(LOG.label)),
        (TypeError, "^bins must", lambda: plot.reliability({})),
        (TypeError, "^ax must", lambda: plot.reliability(BINS, ax=Figure())),
        (TypeError, "^report must", lambda: plot.pcoc_by_size(BINS)),
        (ValueError, "^top must", lambda: plot.pcoc_by_segment(report_of([1]), top=0)),
        (TypeError, "^segments must .*'media'", lambda: plot.curve(BY_KEY)),
        (ValueError, "media", lambda: plot.curve(BY_KEY, segments=[{"site": 1}])),
        (
            ValueError,
            "^y_score: row 1 is nan",
            lambda: plot.curve(BY_KEY, [0.1, np.nan], segments=[1]),
        ),
        (tr.NotFittedError, "call fit", lambda: plot.curve(tr.Isotonic())),
    ],
)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_without_matplotlib_the_error_names_the_extra():
    assert "its `plot` extra" in error_without("matplotlib", "truerate.plot")
