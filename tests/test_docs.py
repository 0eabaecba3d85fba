"""The examples in the README, the manual and the docstrings run, and the links lead somewhere."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import truerate as tr
from support.pages import CODE_BLOCK

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = ["truerate", *(found.name for found in pkgutil.walk_packages(tr.__path__, "truerate."))]
# What needs PyTorch or a cluster is run by tests/pytorch and tests/spark.
MODULES = [name for name in MODULES if not name.startswith(("truerate.spark", "truerate.torch"))]
RUN_HERE = [page for page in PAGES if page.name not in ("pytorch.md", "spark.md")]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Some examples save files."""
    monkeypatch.chdir(tmp_path)


def assert_passes(examples):
    failures = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    runner.run(examples, out=failures.append, clear_globs=False)
    assert not failures, "".join(failures)


@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page):
    text, names = page.read_text("utf-8"), {}
    for block in CODE_BLOCK.finditer(text):
        language, code = block.groups()
        line = text.count("\n", 0, block.start(2))
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), names)
        elif language == "pycon":
            examples = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line)
            assert_passes(examples)
            names = examples.globs


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    for examples in doctest.DocTestFinder().find(importlib.import_module(module)):
        assert_passes(examples)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_local_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    index = prose(ROOT / "README.md").partition("## Manual")[2]
    assert sorted(re.findall(r"\]\(docs/(.*?)\)", index)) == [page.name for page in PAGES[1:]]
