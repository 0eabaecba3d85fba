import pytest

from truerate.cli.logs import delimited, lines, parquet


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request, monkeypatch):
    """Small files take the paths of long ones too."""
    if request.param == "many blocks":
        monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 1009)
        monkeypatch.setattr(delimited, "_PARSED_BYTES", 101)
        monkeypatch.setattr(parquet, "BLOCK_ROWS", 67)
        monkeypatch.setattr(parquet, "COPIED_ROWS", 67)
