"""Which rows of a log are held out from a fit, to judge it on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import _native
from .logs import Batch, Log

_SAMPLED_TIMES = 1 << 17


@dataclass(frozen=True)
class HoldOut:
    description: str
    masks: Callable[[], Callable[[Batch], NDArray[np.bool_]]]
    """Starts a pass over the log, and gives what marks the held rows of each batch in turn."""

    def part(self, batches: Iterable[Batch], *, held: bool) -> Iterator[Batch]:
        is_held = self.masks()
        for batch in batches:
            if (mask := is_held(batch) == held).any():
                yield batch.where(mask)


def hold_out(log: Log, amount: str, time: str | None) -> HoldOut | None:
    """`amount` is a share of the rows, or a duration. It is the log's end if there is a time."""
    share = None
    with suppress(ValueError):
        share = float(amount)
    if share is not None and not 0 <= share < 1:
        raise ValueError(f"--hold-out {amount}: give a share below 1, or a duration such as 1d")
    if share == 0:
        return None
    if time is None:
        if share is None:
            raise ValueError(f"--hold-out {amount} is not a share such as 0.2, and so needs --time")
        return _at_random(share)

    duration = None if share else _native.duration_in_microseconds("--hold-out", amount)
    clock, sample, oldest, newest = _survey(log, time)
    if duration is not None:
        is_date = pa.types.is_timestamp(clock)
        if not is_date:
            _require_seconds(amount, oldest, newest)
        start = newest - duration + 1 if is_date else np.nextafter(newest - duration / 1e6, np.inf)
        return _from(time, start, f"the last {amount}")
    assert share is not None
    if oldest == newest:
        return _at_random(share, ", since all have one time")
    # Rows of one time stay together, and the oldest are always fitted.
    times = np.append(sample, newest)
    start = max(np.quantile(sample, 1 - share, method="higher"), times[times > oldest].min())
    return _from(time, start, f"those from {_shown(start, clock)} on")


def _require_seconds(amount: str, oldest: float, newest: float) -> None:
    try:
        _native.require_plausible(pa.array([oldest, newest]))
    except ValueError:
        raise ValueError(
            f"--hold-out {amount}: the times from {oldest:.15g} to {newest:.15g} are not "
            "seconds since 1970; give their unit, such as --time-format epoch-ms"
        ) from None


def _at_random(share: float, reason: str = "") -> HoldOut:
    def masks() -> Callable[[Batch], NDArray[np.bool_]]:
        draws = np.random.default_rng(0)
        return lambda batch: draws.random(len(batch)) < share

    return HoldOut(f"a random {100 * share:g}%{reason}", masks)


def _from(time: str, start: Any, description: str) -> HoldOut:
    return HoldOut(description, lambda: lambda batch: _ticks(batch.columns[time]) >= start)


def _ticks(times: Any) -> NDArray[Any]:
    return np.asarray(times.view(pa.int64()) if pa.types.is_timestamp(times.type) else times)


def _survey(log: Log, time: str) -> tuple[Any, NDArray[Any], Any, Any]:
    """The type of the times, an even sample of them, the oldest and the newest."""
    sample, ends, stride, rows = [], [], 1, 0
    with log.batches("Reading times", only=[time]) as batches:
        for batch in batches:
            clock, ticks = batch.columns[time].type, _ticks(batch.columns[time])
            sample.append(ticks[-rows % stride :: stride].copy())
            ends += [ticks.min(), ticks.max()]
            rows += len(ticks)
            while rows > stride * _SAMPLED_TIMES:
                sample, stride = [np.concatenate(sample)[::2]], 2 * stride
    return clock, np.concatenate(sample), min(ends), max(ends)


def _shown(tick: Any, clock: Any) -> str:
    if not pa.types.is_timestamp(clock):
        return f"{tick:.15g}"
    moment = str(np.datetime64(int(tick), "us")).removesuffix(".000000").replace("T", " ")
    return moment + (" UTC" if clock.tz else "")
