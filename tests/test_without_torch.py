"""Where PyTorch is not installed, whatever needs it names the extra."""

import sys

import pytest

import truerate as tr
from support.process import error_without
from truerate import _native


def test_importing():
    assert "its `torch` extra" in error_without("torch", "truerate.torch")


def test_loading_a_network(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "truerate.torch.calibrators", None)
    (tmp_path / "network").write_bytes(_native.Codebook([7], [1]).to_bytes("{}", {}))
    with pytest.raises(tr.ModelFileError, match="holds a network"):
        tr.load(tmp_path / "network")
