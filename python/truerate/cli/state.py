"""What `refit` and `monitor` both carry from run to run: their settings and their ledger."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from .. import _native
from .._folders import names_in
from .._runs import Run, Runs
from .ledger import Ledger
from .logs import Key, Role
from .logs.paths import format_named_by
from .terminal import warn

FAILED, NEEDS_A_LOOK = 1, 3


def runs_in(directory: str, command: str) -> Runs:
    """Without the directory, the first log or folder of logs would be taken for it."""
    is_file = os.path.isfile(directory)
    names = [] if is_file else names_in(directory)
    if is_file or (command not in names and any(map(format_named_by, names))):
        raise ValueError(f"{directory}: name the folder for the models first, and then the logs")
    return Runs(directory, command)


def latest_run(runs: Runs) -> Run | None:
    def passed_over(error: Exception) -> None:
        warn(f"{error}. The run before it is used; name again the logs that came since")

    try:
        return runs.latest(passed_over)
    except ValueError as error:
        raise ValueError(f"{error}; pass --restart to begin again") from None


def duration(option: str, text: str) -> timedelta:
    return timedelta(microseconds=_native.duration_in_microseconds(option, text))


def require_same(kept: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse options under which new rows would not add to the sums that are kept."""
    for option, value in given.items():
        if kept[option] != value:
            raise ValueError(
                f"{option} is {value!r}, but was {kept[option]!r} in earlier runs; "
                "give that again, or pass --restart to forget them"
            )


def kinds_in(found: Mapping[str, Role], segments: Sequence[str]) -> dict[str, str | None]:
    return {name: role.kind for name in segments if isinstance(role := found[name], Key)}


def tidied(ledger: Ledger) -> dict[str, Any]:
    """The ledger's record, without what would make it grow for ever."""
    ledger.forget_the_old()
    ledger.stamps = {path: stamp for path, stamp in ledger.stamps.items() if os.path.exists(path)}
    return ledger.to_record()
