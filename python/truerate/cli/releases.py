"""`truerate versions`, `rollback` and `resume`."""

import os

from .._export import as_json as to_json
from ..directory import ModelDirectory
from ..table import Table, format_value

_PAUSED = "Refits release nothing until `truerate resume`."


def versions(path: str, *, as_json: bool) -> None:
    if not os.path.isdir(path):
        raise ValueError(f"{path}: no such folder")
    directory = ModelDirectory(path)
    rows = directory.versions().to_rows()
    if as_json:
        live = next((row["version"] for row in rows if row["status"] == "live"), None)
        print(to_json({"live": live, "paused": directory.paused, "versions": rows}, None))
        return
    if not rows:
        print("Nothing has been released.")
        return
    for row in rows:
        row["time"] = row["time"] and f"{row['time']:%Y-%m-%d %H:%M:%S} UTC"
    shown = [name for name in rows[0] if name != "note" and any(row[name] for row in rows)]
    table = Table({name: [format_value(row[name] or "") for row in rows] for name in shown})
    # A table would cut the notes short.
    lines, notes = table._text(None).splitlines(), ["note", *(row["note"] or "" for row in rows)]
    width = max(map(len, lines))
    for line, note in zip(lines, notes, strict=True):
        print(f"{line:{width}}  {format_value(note)}".rstrip())
    if directory.paused:
        print(f"\n{_PAUSED}")


def rollback(path: str, *, to: int | None, note: str, as_json: bool) -> None:
    directory = ModelDirectory(path)
    try:
        version = directory.rollback(to, note=note)
    except ValueError as error:
        raise ValueError(str(error).replace(" by number", " with --to")) from None
    restores = directory._find(version).origin
    if as_json:
        print(to_json({"version": version, "restores": restores}, None))
    else:
        print(f"Version {version} restores the model of version {restores}.\n{_PAUSED}")


def resume(path: str) -> None:
    directory = ModelDirectory(path)
    was_paused = directory.paused
    directory.resume()
    print("Refits may release again." if was_paused else "Releases were not paused.")
