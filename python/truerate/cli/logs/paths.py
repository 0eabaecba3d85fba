"""From what a user typed to the files of a log, and the format of each."""

import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence

from .delimited import DelimitedFile
from .json_lines import JsonLinesFile
from .lines import COMPRESSIONS
from .parquet import ParquetFile
from .source import LogFile

_FORMATS: dict[str, type[LogFile]] = {
    ".csv": DelimitedFile,
    ".tsv": DelimitedFile,
    ".json": JsonLinesFile,
    ".jsonl": JsonLinesFile,
    ".ndjson": JsonLinesFile,
    ".parquet": ParquetFile,
    ".pq": ParquetFile,
}
_UNREAD_ARCHIVES = (".zip", ".xz", ".7z", ".tar", ".tgz", ".tar.gz")
# What Spark, Hive and Arrow leave beside the parts of a table.
_MARKER = re.compile(r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_\w+)")


def find_files(patterns: Sequence[str]) -> list[str]:
    """The files that paths, folders and globs name, in order. A file named twice counts once."""
    files: dict[tuple[int, int], str] = {}
    for pattern in patterns:
        if re.match(r"\w\w+://", pattern):
            raise ValueError(f"{pattern}: only local files are read; download it first")
        if not (matches := _matches(pattern)):
            raise ValueError(f"{pattern}: no such file")
        for path in (file for match in matches for file in _files_under(match)):
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                raise ValueError(f"{path}: a log is read more than once, so it must be a file")
            files.setdefault((status.st_dev, status.st_ino), path)
    if not files:
        raise ValueError(f"{patterns[0]}: it holds no log")
    return list(files.values())


def _matches(pattern: str) -> list[str]:
    if os.path.lexists(pattern):
        return [pattern]
    return sorted(glob.glob(os.path.expanduser(pattern), recursive=True))


def _files_under(path: str) -> Iterator[str]:
    if _MARKER.fullmatch(os.path.basename(path)):
        return
    if not os.path.isdir(path):
        yield path
        return
    for name in sorted(os.listdir(path)):
        if not name.startswith("."):
            yield from _files_under(os.path.join(path, name))


def format_named_by(path: str) -> type[LogFile] | None:
    stem, extension = os.path.splitext(path.lower())
    return _FORMATS.get(os.path.splitext(stem)[1] if extension in COMPRESSIONS else extension)


def format_of(path: str) -> type[LogFile]:
    """Parquet is known by its first bytes, since warehouses export it without an extension."""
    if path.lower().endswith(_UNREAD_ARCHIVES):
        raise ValueError(f"{path}: unpack it first; only {', '.join(COMPRESSIONS)} are read packed")
    with open(path, "rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    return ParquetFile if is_parquet else format_named_by(path) or DelimitedFile
