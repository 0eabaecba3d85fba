"""The report's page stands alone, says what the report does, and shows users' text as text."""

import re
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

import truerate as tr
from support.logs import click_log
from support.process import error_without
from support.segment_names import CHINESE, DEGENERATE, LONG, SHOWN, report_of, small_report


class Page(HTMLParser):
    """The tags, the attributes, and the pieces of text within each kind of tag."""

    def __init__(self, report):
        super().__init__()
        self.html, self.tags, self.attributes, self.texts = report.to_html(), [], [], {}
        self.feed(self.html)
        pieces = (text for tag, texts in self.texts.items() if tag != "style" for text in texts)
        self.words = " ".join("".join(pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.setdefault(self.tags[-1] if self.tags else None, []).append(text)


@pytest.fixture(scope="module")
def odd():
    report = report_of([*SHOWN, CHINESE], field="<i>媒体", group="user", base_score="p")
    return report, Page(report)


def test_names_stay_text_in_the_tables_and_the_chart(odd):
    _, page = odd
    for tag in ("bdi", "text"):
        assert {*SHOWN.values(), CHINESE, "<i>媒体"} <= set(page.texts[tag])
    assert not {"script", "img", "i"} & set(page.tags)


def test_it_refers_to_nothing_outside_itself(odd):
    _, page = odd
    ids = [value for name, value in page.attributes if name == "id"]
    links = [value for name, value in page.attributes if name in ("href", "src")]
    links += re.findall(r"url\((.*?)\)", page.html)
    assert set(links) <= {"data:,", *(f"#{name}" for name in ids)}
    assert len(ids) == len(set(ids)) > 0
    assert not re.search("https?:|@import", page.html)


def test_the_style_sheet_colours_the_charts(odd):
    _, page = odd
    styles = " ".join(value for name, value in page.attributes if name == "style")
    assert "var(--ink)" in styles and "#" not in styles
    assert page.tags.count("style") == 1


def test_figures_are_beside_their_uncertainty(odd):
    report, page = odd
    overall = report.overall
    for name in ("pcoc", "auc", "gauc", "base_auc"):
        value, low, high = (f"{overall[name + end]:#.4g}" for end in ("", "_low", "_high"))
        assert f'<td>{value}</td>\n      <td class="text">{low} to {high}' in page.html
    assert f"chance alone gives {100 * overall['ece_noise_floor']:#.3g}%" in page.words


@pytest.mark.parametrize(
    ("clicks", "shown", "mood"), [(5000, 10**5, "bad"), (10**4, 10**5, "good"), (1, 10, "unsure")]
)
def test_the_verdict_has_its_colour(clicks, shown, mood):
    log = {"y": [clicks], "p": [0.1], "n": [shown]}
    report = tr.evaluate(log, label="y", score="p", impressions="n")
    page = Page(report)
    assert ("class", f"verdict {mood}") in page.attributes
    assert report.verdict in re.sub("</?strong>", "", page.html)
    assert page.tags.count("svg") == 1


def test_many_segments_make_no_large_page():
    page = Page(report_of(range(50_000), rows=100_000))
    assert (page.tags.count("svg"), len(page.html) < 500_000) == (3, True)
    assert "lists 200 of 50,000 segments" in page.words


def test_long_names_make_no_large_page():
    assert len(report_of(LONG).to_html()) < 60_000


@pytest.mark.parametrize("rows", DEGENERATE.values(), ids=DEGENERATE)
def test_what_is_undefined_is_no_number(rows):
    assert not re.search(r"\b(nan|inf)\b", Page(small_report(*rows)).html)


def test_approximations_are_listed():
    log = click_log(3000)
    report = tr.Evaluator(label="y", score="p").update({"y": log.label, "p": log.score}).report()
    words = Page(report).words
    assert report.approximate and all(how in words for how in report.approximate.values())


def test_the_page_ignores_matplotlibs_settings_and_other_threads():
    report = small_report(np.arange(9) % 2, np.linspace(0.1, 0.9, 9))
    expected = report.to_html()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        with ThreadPoolExecutor() as pool:
            assert set(pool.map(tr.Report.to_html, [report] * 2)) == {expected}
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize("package", ["jinja2", "matplotlib"])
def test_without_a_package_the_error_names_the_extra(package):
    assert f"needs {package}: install truerate with its `cli`" in error_without(
        package, "truerate.page"
    )
