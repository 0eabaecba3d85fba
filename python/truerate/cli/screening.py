"""The gate's check of new rows, once the parts whose positives have stopped are left out."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..gate import Gate, Verdict
from ..model import Model
from .logs import Batch
from .logs.source import decoded
from .new_rows import NewRows, seconds

# Names that no column of a log has.
_FILE, _SLICE = "\0file", "\0slice"
_SLICE_SECONDS = 600
_LISTED = 5


class Screen:
    def __init__(self, gate: Gate, log: NewRows, time: str) -> None:
        self._gate, self._log, self._time = gate, log, time
        self._numbers = {path: number for number, path in enumerate(log.paths)}
        self.left_out: list[str] = []
        """A description of each kind of part that is left out."""
        self.silent_files: set[str] = set()

    def check(self, live: Model | None, silent_since: dict[str, float], patience: float) -> Verdict:
        """A key is learned after `patience` seconds of silence. `silent_since` is kept up."""
        parts = [_FILE, _SLICE] if len(self._numbers) > 1 else [_SLICE]
        verdict = self._check(live, parts, any_silence=False)
        if verdict.kind == "broken":
            return verdict
        # A long outage makes every key look silent, so the keys are judged without it.
        if outages := {
            name: keys for name, keys in verdict.silent.items() if name in (_FILE, _SLICE)
        }:
            for name, keys in outages.items():
                self._leave_out(name, keys)
            verdict = self._check(live, [], any_silence=False)
        (oldest, newest), earlier = self._log.span, silent_since.copy()
        silent_since.clear()
        for name, keys in verdict.silent.items():
            waiting = []
            for key in keys:
                label = repr((name, key))
                silent_since[label] = earlier.get(label, oldest)
                if label not in earlier or newest - earlier[label] < patience:
                    waiting.append(key)
            if waiting:
                self._leave_out(name, waiting)
        return self.check_level(live) if verdict.silent else verdict

    def check_level(self, live: Model | None) -> Verdict:
        return self._check(live, [], any_silence=True)

    def _check(self, live: Model | None, parts: list[str], any_silence: bool) -> Verdict:
        if self.left_out and not self._log.has_rows():
            return Verdict("broken", "positives have all but stopped in every part of the log")
        with self._log.batches("Checking") as batches:
            return self._gate._check(live, self._frames(batches, parts), parts, any_silence)

    def _frames(self, batches: Iterator[Batch], parts: list[str]) -> Iterator[dict[str, Any]]:
        for batch in batches:
            yield batch.columns | {name: self._keys(batch, name) for name in parts}

    def _keys(self, batch: Batch, name: str) -> Any:
        if name == _FILE:
            return pa.repeat(self._numbers[batch.file.path], len(batch))
        if name == _SLICE:
            return pa.array((seconds(batch.columns[self._time]) // _SLICE_SECONDS).astype(np.int64))
        return decoded(batch.columns[name])

    def _leave_out(self, name: str, keys: list[Any]) -> None:
        self._log.filters.append(partial(self._is_other, name, keys))
        if name == _FILE:
            shown = [self._log.paths[number] for number in keys]
            self.silent_files.update(shown)
            what = "the files"
        elif name == _SLICE:
            starts = (datetime.fromtimestamp(key * _SLICE_SECONDS, UTC) for key in sorted(keys))
            shown = [f"{start:%Y-%m-%d %H:%M}" for start in starts]
            what = f"the {_SLICE_SECONDS // 60} minutes from"
        else:
            what, shown = name, [repr(key) for key in keys]
        more = f" and {len(shown) - _LISTED:,} more" if len(shown) > _LISTED else ""
        self.left_out.append(f"{what} {', '.join(shown[:_LISTED])}{more}")

    def _is_other(self, name: str, keys: list[Any], batch: Batch) -> NDArray[np.bool_]:
        column, present = self._keys(batch, name), [key for key in keys if key is not None]
        is_listed = np.asarray(column.is_null(nan_is_null=True)) & (None in keys)
        if present and not pa.types.is_null(column.type):
            is_listed |= np.asarray(pc.is_in(column, pa.array(present).cast(column.type)))
        return np.asarray(~is_listed)
