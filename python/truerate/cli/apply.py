"""`truerate apply`: a log as it was, with the calibrated rate as one more column."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._files import drafts
from .._result import counted
from ..model import Model
from .logs import Key, Log, Rate, blaming, roles
from .logs.columns import text_readings
from .logs.keys import BYTES, TEXT
from .logs.lines import compression_of
from .logs.parquet import ParquetFile
from .logs.paths import format_named_by
from .logs.source import Array, Block, LogFile, lacking
from .models import key_kinds, load_model, unseen_key
from .options import Reading
from .outputs import check_outputs, spare_logs
from .terminal import note, progress_bar, warn


def apply(
    model_path: str, logs: Sequence[str], *, score: str, output: str, column: str, reading: Reading
) -> None:
    if not column.strip() or not column.isprintable():
        raise ValueError(f"--column: {column!r} cannot name a column")
    model, _ = load_model(model_path)
    fields = [(name, Key(kind)) for name, kind in key_kinds(model).items()]
    log = Log(logs, roles([(score, Rate()), *fields]), reading)
    targets = _targets(log.paths, output)
    for file, target in zip(log.files, targets, strict=True):
        _check_copy(file, target, column)

    with ExitStack() as stack:
        if targets != [output]:
            for target in targets:
                _make_folder(os.path.dirname(target), stack)
        check_outputs(targets, [model_path, *log.paths])
        spare_logs(targets, [score], reading, unless=column)
        made = stack.enter_context(drafts(targets))
        rates = _Rates(model, log, score, stack.enter_context(progress_bar("Applying", log.paths)))
        for file, target, draft in zip(log.files, targets, made, strict=True):
            compression = None if isinstance(file, ParquetFile) else compression_of(target)
            with pa.output_stream(draft, compression) as sink:
                file.copy(sink, column, rates)
    for field in rates.strange_fields if rates.rows else ():
        warn(f"no key in the column {field!r} has an effect in the model; are they written alike?")
    note(f"Wrote {counted(rates.rows, 'row')} to {output}, with the new column {column!r}.")


def _targets(paths: list[str], output: str) -> list[str]:
    """In a folder, each file keeps its path below the folder that the inputs share."""
    if not (os.path.isdir(output) or output.endswith(("/", os.sep))):
        if len(paths) == 1:
            return [output]
        if os.path.exists(output) or format_named_by(output):
            raise ValueError(
                f"{output}: each of the {len(paths):,} files is copied to one of its own, "
                "so --output must be a folder, such as calibrated/"
            )
    paths = list(map(os.path.abspath, paths))
    shared = os.path.commonpath(list(map(os.path.dirname, paths)))
    return [os.path.join(output, os.path.relpath(path, shared)) for path in paths]


def _make_folder(folder: str, stack: ExitStack) -> None:
    """Any that is made here goes again if it is left empty."""

    def remove() -> None:
        with suppress(OSError):
            os.rmdir(folder)

    if folder and not os.path.isdir(folder):
        _make_folder(os.path.dirname(folder), stack)
        os.makedirs(folder, exist_ok=True)
        stack.callback(remove)


def _check_copy(file: LogFile, target: str, column: str) -> None:
    if not lacking([column], file.header):
        raise file.name_is_taken(column)
    named = format_named_by(target)
    if named not in (None, type(file), format_named_by(file.path)):
        raise ValueError(f"{target}: the output must be {file.format}, as {file.path} is")


class _Rates:
    """Gives the calibrated rates of each block."""

    def __init__(self, model: Model, log: Log, score: str, show: Callable[[str, float], None]):
        self._model, self._log, self._score, self._show = model, log, score, show
        self._kinds = key_kinds(model)
        self.strange_fields = [name for name, kind in self._kinds.items() if kind in (TEXT, BYTES)]
        """The fields of text or bytes in which no key so far has been one of the model's."""
        self.rows = 0

    def __call__(self, block: Block) -> Array:
        batch = self._log.convert(block)
        columns = batch.columns.copy()
        with blaming([batch], {"y_score": self._score}):
            for field, kind in self._kinds.items():
                keys = columns[field]
                readings = text_readings(block, field, keys) if kind == TEXT else [keys]
                columns[field] = self._as_fitted(columns, field, readings)
            rates = pa.array(self._model.predict(columns[self._score], columns))
        self.rows += len(batch)
        self._show(block.file.path, block.progress)
        return rates

    def _as_fitted(self, columns: dict[str, Array], field: str, readings: list[Array]) -> Array:
        """For each row, the first reading of its key that the model knows.

        The model knows a key if it predicts otherwise than for one that it cannot have seen.
        """
        if len(readings) == 1 and field not in self.strange_fields:
            return readings[0]
        scores = columns[self._score].cast(pa.float64(), safe=False)

        def predict(keys: Any) -> Any:
            return self._model.predict(scores, columns | {field: keys})

        chosen, unseen = readings[0], predict(unseen_key(self._kinds[field]))
        for keys in reversed(readings):
            is_known = predict(keys) != unseen
            chosen = pc.if_else(is_known, keys, chosen)
            if field in self.strange_fields and keys.filter(is_known).drop_null():
                self.strange_fields.remove(field)
        return chosen
