"""The error for a feature whose optional packages are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports of optional packages: if one is missing, name the extra that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this part of truerate needs {error.name}: install truerate with its `{extra}` extra, "
            f"as in `pip install 'truerate[{extra}]'`",
            name=error.name,
        ) from error
