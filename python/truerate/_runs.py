"""What `refit` and `monitor` keep between runs. A run's record and sums appear by one rename."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from ._folders import names_in, new_folder, read_record, remove_folder, writing
from ._types import Path
from .calibrator import load
from .errors import ModelFileError

_RUN = re.compile(r"run-([0-9]{6,18})")
# The newest run, and others to fall back on if that is damaged.
_ALWAYS_KEPT = 3


class Run(NamedTuple):
    number: int
    record: dict[str, Any]
    saved: dict[str, Any]
    """Calibrators or a monitor, by name."""


class Runs:
    def __init__(self, directory: Path, command: str) -> None:
        self.path = os.path.join(os.path.abspath(directory), command)

    def writing(self) -> AbstractContextManager[None]:
        return writing(self.path)

    def numbers(self) -> list[int]:
        return sorted(int(name[1]) for name in map(_RUN.fullmatch, names_in(self.path)) if name)

    def read(self, number: int) -> Run:
        folder = self._folder(number)
        try:
            record = read_record(folder)
            saved = {name: load(_file(folder, name)) for name in record.pop("saved")}
        except FileNotFoundError as error:
            raise ModelFileError(f"{error.filename}: the file is missing") from None
        return Run(number, record, saved)

    def latest(self, passed_over: Callable[[ModelFileError], None]) -> Run | None:
        """The newest run that is whole; `None` before the first."""
        numbers = self.numbers()
        for number in reversed(numbers):
            try:
                return self.read(number)
            except ModelFileError as error:
                passed_over(error)
        if numbers:
            raise ModelFileError(f"{self.path}: no run there is whole")
        return None

    def commit(
        self, record: dict[str, Any], savers: Mapping[str, Callable[[str], None]], above: int = 0
    ) -> int:
        number = max([above, *self.numbers()]) + 1
        with new_folder(self._folder(number), record | {"saved": [*savers]}) as folder:
            for name, save in savers.items():
                save(_file(folder, name))
        return number

    def prune(self, needed: Collection[int | None] = ()) -> None:
        for number in self.numbers()[:-_ALWAYS_KEPT]:
            if number not in needed:
                remove_folder(self._folder(number))

    def _folder(self, number: int) -> str:
        return os.path.join(self.path, f"run-{number:06}")


def _file(folder: str, name: str) -> str:
    return os.path.join(folder, f"{name}.truerate")
