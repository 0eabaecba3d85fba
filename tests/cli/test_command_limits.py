"""Past a limit a command says so in one line, within a memory cap, and keeps what was there."""

import os
from pathlib import Path

import pytest

from support.command import COLUMNS, as_csv, fitted, saved, small_log
from support.limits import stated
from support.process import run_program

FIELDS, KEY_BYTES = stated("Fields"), stated("Bytes of a key")


@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="only Linux enforces the cap")
def test_refusals():
    log, fields = small_log(), [f"f{i}" for i in range(FIELDS + 1)]
    fitted(saved("log.csv", as_csv(log)), "--segment", "media")
    before = Path("model").read_bytes()
    saved("wide.csv", as_csv(log | dict.fromkeys(fields, log["click"])))
    saved("long.csv", as_csv(log | {"media": [*log["media"][1:], "x" * (KEY_BYTES + 1)]}))
    os.truncate(saved("huge", ""), 100 * 10**9)
    columns, wide = " ".join(COLUMNS), " ".join(f"--segment {field}" for field in fields)
    commands = {
        f"fit wide.csv {columns} {wide} --output model": f"the most is {FIELDS}",
        f"report wide.csv {columns} {wide}": f"the most is {FIELDS}",
        f"fit long.csv {columns} --segment media --output model": f"at most {KEY_BYTES}",
        f"report long.csv {columns} --segment media": f"at most {KEY_BYTES}",
        f"report long.csv {columns} --group media": f"at most {KEY_BYTES}",
        "inspect huge": "not a truerate file",
        "apply huge log.csv --score pctr --output out.csv": "not a truerate file",
    }
    refusals = run_program("capped_commands", *commands)
    os.unlink("huge")
    for refusal, expected in zip(refusals, commands.values(), strict=True):
        assert expected in refusal
    assert Path("model").read_bytes() == before
    assert sorted(os.listdir()) == ["log.csv", "long.csv", "model", "wide.csv"]
