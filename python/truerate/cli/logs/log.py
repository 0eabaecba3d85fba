"""A log: one or more files, read as batches of typed columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ..options import Reading
from ..terminal import progress_bar
from .batch import Batch
from .columns import Key, Role, Time
from .keys import BOOL, INTEGER, TEXT, kind_of
from .paths import find_files, format_of
from .source import Array, BadCell, Block, LogFile, read_ahead


class Log:
    """The columns that `roles` names, in the files that `patterns` name.

    Every header is read at once, so that a missing column is found before any work is done.
    """

    def __init__(
        self, patterns: Sequence[str], roles: Mapping[str, Role], reading: Reading
    ) -> None:
        files = [format_of(path)(path, list(roles), reading) for path in find_files(patterns)]
        self._use(files, roles)

    def _use(self, files: list[LogFile], roles: Mapping[str, Role]) -> None:
        self.files = files
        self.roles = {
            name: Key(self._shared_kind(name)) if role == Key() else role
            for name, role in roles.items()
        }
        self._time_types: dict[str, Any] = {}

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    def _shared_kind(self, name: str) -> str:
        """Text files take the type that the Parquet files agree on. Otherwise keys are text."""
        stored = (file.stored_type(name) for file in self.files)
        kinds = {kind_of(each) for each in stored if each is not None} - {None}
        if kinds == {BOOL, INTEGER}:
            return INTEGER
        return (kinds.pop() if len(kinds) == 1 else None) or TEXT

    @contextmanager
    def batches(self, task: str, only: Sequence[str] | None = None) -> Iterator[Iterator[Batch]]:
        """One pass over the rows, with a bar called `task` on a terminal. There must be a row."""
        with progress_bar(task, self.paths) as show, read_ahead(self._blocks(only)) as blocks:
            yield self._batches(blocks, show)

    def _batches(
        self, blocks: Iterator[Block], show: Callable[[str, float], None]
    ) -> Iterator[Batch]:
        rows = 0
        for block in blocks:
            if len(block.places):
                rows += len(block.places)
                yield self.convert(block)
            show(block.file.path, block.progress)
        if not rows:
            more = f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else ""
            raise ValueError(f"{self.paths[0]}{more}: there are no rows")

    def _blocks(self, only: Sequence[str] | None) -> Iterator[Block]:
        for file in self.files:
            yield from (file if only is None else file.narrowed(only)).blocks()

    def convert(self, block: Block) -> Batch:
        columns = {}
        for name, written in block.columns.items():
            role = self.roles[name]
            try:
                columns[name] = role.read(block, name)
                if isinstance(role, Time):
                    self._check_clock(name, columns[name])
            except BadCell as bad:
                value = _shown(written[bad.row])
                cause = f"the column {name!r} is {value}; {bad.rule}"
                raise block.file.error(cause, block.places[bad.row]) from None
            except pa.ArrowException:
                cause = f"the column {name!r} cannot be read from values of type {written.type}"
                raise block.file.error(cause) from None
        return Batch(block.file, columns, block.places)

    def _check_clock(self, name: str, times: Array) -> None:
        if self._time_types.setdefault(name, times.type) != times.type:
            raise BadCell(0, "plain numbers, times with a zone and times without cannot be mixed")


def _shown(cell: Any) -> str:
    if not cell.is_valid:
        return "missing"
    return f"{cell.as_py()!r:.80}" if kind_of(cell.type) == TEXT else f"{cell!s:.80}"
