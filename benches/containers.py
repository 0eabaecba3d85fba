"""The same jobs with their columns in pandas, Polars, Arrow or lists."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from benches.data import Array, Log
from benches.run import Adapter, Run

COLUMNS = ("label", "score", "weight", "media", "format", "group", "challenger", "arm", "time")


@dataclass(frozen=True)
class Container:
    #: Takes a NumPy array, or Arrow strings.
    column: Callable[[Any], Any]
    frame: Callable[[dict[str, Any]], Any]


def _pandas_column(values: Any) -> Any:
    return pd.Series(values, dtype=None if isinstance(values, np.ndarray) else "str", copy=False)


CONTAINERS = {
    "pandas": Container(_pandas_column, partial(pd.DataFrame, copy=False)),
    "Polars": Container(pl.Series, pl.DataFrame),
    "Arrow": Container(pa.array, pa.table),
    "lists": Container(lambda values: values.tolist(), dict),
}


def _back(column: Any, like: Any) -> Any:
    """The quickest way found to what the rivals take."""
    if not isinstance(like, np.ndarray):
        return pl.Series(column)
    if like.dtype.kind in "mM" and isinstance(column, list | pa.Array):
        return pa.array(column).to_numpy(zero_copy_only=False)
    if not isinstance(column, list):
        return column.to_numpy()
    return np.fromiter(column, like.dtype, len(column))


class HeldLog(Log):
    """A log whose columns are put in a container as they are asked for."""

    def __init__(self, plain: Log, container: Container) -> None:
        self.recipe, self.rows, self.traits = plain.recipe, plain.rows, plain.traits
        self._plain, self._container = plain, container
        self._columns: dict[str, Any] = {}
        #: By the `id` of each column handed out: its values, itself, and how a caller reaches it.
        self._handed: dict[int, tuple[Any, Any, Callable[[], Any]]] = {}

    def __getattribute__(self, name: str) -> Any:
        if name not in COLUMNS:
            return super().__getattribute__(name)
        if name not in self._columns:
            self._columns[name] = self.hold(getattr(self._plain, name))
        return self._columns[name]

    @property
    def plain(self) -> Log:
        return self._plain

    def hold(self, values: Any) -> Any:
        if isinstance(values, dict):
            columns = {name: self.hold(column) for name, column in values.items()}
            frame = self._container.frame(columns)
            for name, column in columns.items():
                like, _, _ = self._handed[id(column)]
                self._handed[id(column)] = like, column, partial(operator.getitem, frame, name)
            return frame
        if id(values) in self._handed or not isinstance(values, np.ndarray | pa.Array):
            return values
        column = self._container.column(values)
        self._handed[id(column)] = values, column, lambda: column
        return column

    def converted_back(self) -> list[Array]:
        return [_back(reach(), like) for like, _, reach in self._handed.values()]


def through(adapter: Adapter, container: Container, log: Log) -> Run:
    return adapter(HeldLog(log, container))


def conversion(adapter: Adapter, container: Container, log: Log) -> Run:
    """What the caller of a rival must do first: take the same columns out of the container."""
    held = HeldLog(log, container)
    adapter(held)
    return Run(held.converted_back)
