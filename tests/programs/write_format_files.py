"""Write those kept files of format 1 that are absent, with what each predicts or reports.

Once a file has been released it must never change. Before that, `--replace` writes all again.
`--networks` writes those of `truerate.torch` instead.
"""

import argparse
import json
import os
import shutil
import tempfile
import zlib
from contextlib import chdir
from pathlib import Path

import truerate as tr
from support import format_files as kept
from support.saved import results


def write_releases(path):
    """Two releases, a rollback that was resumed, rows that are held back, and a monitor."""
    from support.command import truerate

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for number in range(3):
            kept.write_hour(number, has_clicks=number < 2)
            finished = truerate(*kept.REFIT)
            assert finished.status == (0 if number < 2 else 3), finished
            if number == 1:
                assert truerate(*kept.MONITOR).status == 0
                tr.ModelDirectory("releases").rollback(note="a trial")
                tr.ModelDirectory("releases").resume()
        # Ledgers have the full paths of the logs.
        for record in Path("releases").rglob("record.jsonl"):
            text = record.read_bytes().splitlines()[1].replace(os.getcwdb(), b"")
            stamp = json.dumps({"format": 1, "checksum": zlib.crc32(text)}).encode()
            record.write_bytes(b"%s\n%s\n" % (stamp, text))
        shutil.copytree("releases", path)
    return results(tr.ModelDirectory(path).load())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true")
    parser.add_argument("--networks", action="store_true")
    options = parser.parse_args()
    folder = kept.NETWORK_FOLDER if options.networks else kept.FOLDER
    files = kept.network_files() if options.networks else kept.FILES | {"releases": None}
    if options.replace:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    record = folder / "results.json"
    recorded = json.loads(record.read_text()) if record.exists() else {}
    for name, kind in files.items():
        if not (path := folder / name).exists():
            recorded[name] = kept.write(path, kind) if kind else write_releases(path)
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in recorded.items())
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
