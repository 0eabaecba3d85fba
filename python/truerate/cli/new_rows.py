"""The rows of a log that no earlier run has read, from files that may still be written to."""

import os
import time
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _native
from .._result import counted
from ..evaluator import Evaluator
from .ledger import KEPT_DAYS, Chunk, Ledger, Survey, hashed, repeats
from .logs import Batch, Key, Log, Role, blaming, timed_roles
from .logs.lines import compression_of, whole_lines_size
from .logs.parquet import ParquetFile
from .logs.paths import find_files, format_of
from .logs.source import LogFile, decoded, read_ahead
from .options import Feed, Reading
from .terminal import complain, note, progress_bar, warn

# A file that changed this recently may not be finished.
FRESH_SECONDS = 60
# Times without a zone may be a day ahead of the clock. Later ones would age every other row.
_FUTURE_SECONDS = 2 * 86_400
# A wrong option fails in every file alike.
_NAMED_FAILURES = 5


@dataclass
class _Source:
    """A file, and which of its rows are new."""

    file: LogFile
    status: os.stat_result
    survey: Survey
    repeated: list[Chunk] = field(default_factory=list)


def seconds(times: Any) -> NDArray[np.float64]:
    """A column of times as seconds since 1970."""
    if pa.types.is_timestamp(times.type):
        return np.asarray(times.view(pa.int64()).to_numpy() / 1e6)
    return np.asarray(times, np.float64)


def feed_roles(feed: Feed, score: str, kinds: Mapping[str, str | None]) -> dict[str, Role]:
    """`kinds` has the types that keys had in earlier runs."""
    return timed_roles(feed.outcome, score, feed.time, feed.fields, feed.integers or [], kinds)


class NewRows(Log):
    """The rows that `ledger` does not know, which are added to it as chunks that are not counted.

    A file that cannot be read is reported and left out, so that it does not stop every later run.
    """

    def __init__(
        self, feed: Feed, score: str, roles: Mapping[str, Role], reading: Reading, ledger: Ledger
    ) -> None:
        self._ledger, self._outcome, self._score, self._time = (
            ledger,
            feed.outcome,
            score,
            feed.time,
        )
        self.unreadable: list[str] = []
        self.filters: list[Callable[[Batch], NDArray[np.bool_]]] = []
        """Each marks the rows of a batch that are to be kept."""
        own = os.path.join(os.path.realpath(feed.directory), "")
        paths = [p for p in find_files(feed.logs) if not os.path.realpath(p).startswith(own)]
        if not paths:
            raise ValueError(f"{feed.logs[0]}: logs must be kept outside of {feed.directory}")
        statuses, files = {path: os.stat(path) for path in paths}, []
        for path, status in statuses.items():
            if ledger.stamps.get(os.path.abspath(path)) != _stamp(status):
                with self._passing_over(path):
                    files += _opened(path, status, list(roles), reading)
        self._use(files, roles)

        self._sources: dict[str, _Source] = {}
        with progress_bar("Looking for new rows", self.paths) as show:
            for file in files:
                with self._passing_over(file.path):
                    self._admit(file, statuses[file.path], self._survey(file, show))
        self.files = [source.file for source in self._sources.values()]
        if (unnamed := len(self.unreadable) - _NAMED_FAILURES) > 0:
            complain(f"{counted(unnamed, 'more file')} cannot be read; --json lists them all")
        self._find_repeats()

    @property
    def chunks(self) -> dict[str, Chunk]:
        """The new chunk of each file."""
        return {path: source.survey.rest for path, source in self._sources.items()}

    @property
    def mended(self) -> set[int]:
        """The digests of chunks that were held back, and have come again in another form."""
        chunks = (chunk for source in self._sources.values() for chunk in source.repeated)
        return {chunk.digest for chunk in chunks if not chunk.is_counted}

    @property
    def span(self) -> tuple[float, float]:
        """The times that the new rows add. A late row from the past does not lengthen them."""
        chunks, counted = self.chunks.values(), (c for c in self._ledger.chunks if c.is_counted)
        oldest, newest = min(c.oldest for c in chunks), max(c.newest for c in chunks)
        return min(max([oldest, *(c.newest for c in counted)]), newest), newest

    def has_rows(self) -> bool:
        if not self.files:
            return False
        with self.batches("Reading") as batches:
            return next(batches, None) is not None

    @contextmanager
    def batches(self, task: str, only: Sequence[str] | None = None) -> Iterator[Iterator[Batch]]:
        """A filter may need any column, so `only` has no effect."""
        with super().batches(task) as batches:
            yield filter(len, map(self._new_part, batches))

    def require_unchanged(self) -> None:
        """Refuse to save what may have been read partly from one file and partly from another."""
        for path, source in self._sources.items():
            old, new = source.status, os.stat(path)
            has_grown = source.file.size is not None and new.st_size > old.st_size
            if new.st_ino != old.st_ino or not (has_grown or _stamp(new) == _stamp(old)):
                raise ValueError(f"{path}: it changed while it was read; nothing has been counted")

    def _new_part(self, batch: Batch) -> Batch:
        source = self._sources[batch.file.path]
        is_new = np.ones(len(batch), bool)
        is_new[: bisect_right(batch.places, source.survey.known_through)] = False
        if self._ledger.has_forgotten(source.survey.rest.oldest):
            is_new &= seconds(batch.columns[self._time]) > self._ledger.forgotten_until
        for chunk in source.repeated:
            if chunk.is_counted or chunk in self.chunks.values():
                times = seconds(batch.columns[self._time])
                is_new &= (times < chunk.oldest) | (chunk.newest < times)
        for keeps in self.filters:
            is_new &= keeps(batch)
        return batch.where(is_new)

    @contextmanager
    def _passing_over(self, path: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            if len(self.unreadable) < _NAMED_FAILURES:
                complain(error)
            self.unreadable.append(path)

    def _survey(self, file: LogFile, show: Callable[[str, float], None]) -> Survey:
        outcome, survey = self._outcome, Survey(os.path.abspath(file.path), self._ledger.chunks)
        checker = Evaluator(**asdict(outcome), score=self._score)
        fields = sorted(name for name, role in self.roles.items() if isinstance(role, Key))
        with read_ahead(file.blocks()) as blocks:
            for block in blocks:
                show(file.path, block.progress)
                if not len(block.places):
                    continue
                batch = self.convert(block)
                with blaming([batch], outcome.columns(self._score)):
                    checker.update(batch.columns)
                times = self._checked_times(batch)
                features = self._score, outcome.weight, outcome.impressions, outcome.exposure
                unlabelled = hashed([times, *_rounded(batch, *features)])
                keys = (_key_hashes(batch.columns[name]) for name in fields)
                whole = hashed([*_rounded(batch, outcome.label), *keys], unlabelled)
                survey.add(batch.places, times, unlabelled, whole)
        return survey

    def _checked_times(self, batch: Batch) -> NDArray[np.float64]:
        times, is_extreme = seconds(batch.columns[self._time]), np.zeros(len(batch), bool)
        is_extreme[[times.argmin(), times.argmax()]] = True
        extremes = batch.where(is_extreme)
        with blaming([extremes], {"time": self._time}):
            _native.require_plausible(extremes.columns[self._time])
        if times.max() > time.time() + _FUTURE_SECONDS:
            cause = f"the column {self._time!r} is in the future"
            raise batch.file.error(cause, batch.places[int(times.argmax())])
        return times

    def _admit(self, file: LogFile, status: os.stat_result, survey: Survey) -> None:
        if file.size in (None, status.st_size):
            self._ledger.stamps[survey.rest.path] = _stamp(status)
        if not survey.rest.rows:
            return
        if self._ledger.has_forgotten(survey.rest.oldest):
            old = f"rows over {KEPT_DAYS} days old"
            warn(f"{file.path}: its {old} may have been counted, and are skipped")
        if self._ledger.has_forgotten(survey.rest.newest):
            return
        self._ledger.chunks.append(survey.rest)
        self._sources[file.path] = _Source(file, status, survey)

    def _find_repeats(self) -> None:
        surveys = [source.survey for source in self._sources.values()]
        for source, chunks in zip(
            self._sources.values(), repeats(surveys, self._ledger.chunks), strict=True
        ):
            source.repeated = chunks
            if earlier := [c for c in chunks if c.is_counted or c in self.chunks.values()]:
                warn(
                    f"{source.file.path} repeats rows that were read from {earlier[0].path}, "
                    "in another form; its rows of those times are skipped"
                )


def _opened(path: str, status: os.stat_result, names: list[str], reading: Reading) -> list[LogFile]:
    """The file, unless it is empty. Plain text gets a size, so that passes see the same rows."""
    kind, size = format_of(path), status.st_size
    is_plain = not (kind is ParquetFile or compression_of(path))
    if is_plain and _is_fresh(status):
        size = whole_lines_size(path, reading.encoding, size)
        if size < status.st_size:
            note(f"The last line of {path} may be unfinished, and is left for a later run.")
    return [kind(path, names, reading, size if is_plain else None)] if size else []


def _is_fresh(status: os.stat_result) -> bool:
    return time.time() - status.st_mtime < FRESH_SECONDS


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def _rounded(batch: Batch, *names: str | None) -> list[NDArray[np.float64]]:
    """Columns at the precision of float32, which is what survives a change of format."""
    columns = (batch.columns[name] for name in names if name is not None)
    return [np.asarray(each.cast(pa.float32(), safe=False), np.float64) for each in columns]


def _key_hashes(keys: Any) -> NDArray[np.float64]:
    """A number for each key, which follows from its spelling."""
    coded = decoded(keys).dictionary_encode(null_encoding="encode")
    spellings = (str(key).encode() for key in coded.dictionary.to_pylist())
    hashes = np.fromiter(map(zlib.crc32, spellings), np.float64)
    return hashes[np.asarray(coded.indices, np.intp)]
