"""What goes to standard error. Names from a log reach it only with control characters escaped."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from ..table import format_value


def complain(cause: object, status: int = 1) -> int:
    note(f"truerate: error: {cause}")
    return status


def warn(cause: object) -> None:
    note(f"truerate: warning: {cause}")


def note(text: str) -> None:
    print(format_value(text.strip()), file=sys.stderr)


@contextmanager
def progress_bar(task: str, paths: Sequence[str]) -> Iterator[Callable[[str, float], None]]:
    """Gives a function of a file and the share of it that is done. Only a terminal shows a bar."""
    if not sys.stderr.isatty():
        yield lambda path, share: None
        return

    from rich.console import Console
    from rich.progress import Progress

    sizes = {path: os.path.getsize(path) for path in paths}
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        step = bar.add_task(task, total=sum(sizes.values()))
        yield lambda path, share: bar.update(step, completed=starts[path] + share * sizes[path])
