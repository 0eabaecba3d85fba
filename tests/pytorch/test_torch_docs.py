"""The examples that tests/test_docs.py leaves out, because they need PyTorch."""

import pkgutil

import pytest
import test_docs

import truerate.torch

MODULES = [found.name for found in pkgutil.iter_modules(truerate.torch.__path__, "truerate.torch.")]


def test_the_pages_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test_docs.test_a_pages_examples_run_in_order(test_docs.ROOT / "docs" / "pytorch.md")


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    test_docs.test_docstring_examples(module)
