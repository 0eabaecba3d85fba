"""A collector for `prometheus_client`, of a store's version and a monitor's findings."""

import json
import os
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np

from ._extras import needs_extra
from ._runs import Runs
from ._types import Path
from .directory import LOG
from .errors import ModelFileError
from .monitor import Monitor
from .store import CalibratorStore

with needs_extra("prometheus"):
    from prometheus_client.core import (
        CounterMetricFamily,
        GaugeMetricFamily,
        InfoMetricFamily,
        Metric,
    )
    from prometheus_client.registry import Collector as _Collector

__all__ = ["Collector"]

_RECENT = {
    "predicted": "What was predicted over about the last day.",
    "observed": "What was observed over about the last day.",
    "pcoc": "Predicted over observed, over about the last day.",
}


class Collector(_Collector):
    """Metrics of a `store`, a `monitor` or both, which are read at each scrape.

    `monitor` is a `Monitor`, or the directory in which `truerate monitor` keeps one. Recent figures
    are given for the whole, and for the `keys` largest keys of each field. The names start with
    `prefix`, so that several collectors can share a registry.

    >>> from prometheus_client import CollectorRegistry
    >>> from truerate import Isotonic
    >>> registry = CollectorRegistry()
    >>> registry.register(Collector(store=CalibratorStore(Isotonic().fit([0, 1], [0, 1]))))
    >>> registry.get_sample_value("truerate_store_version")
    1
    """

    def __init__(
        self,
        *,
        store: CalibratorStore | None = None,
        monitor: Monitor | Path | None = None,
        keys: int = 20,
        prefix: str = "truerate",
    ) -> None:
        if store is None and monitor is None:
            raise ValueError("give a store, a monitor or both")
        if not isinstance(store, CalibratorStore | None):
            raise TypeError(f"store must be a CalibratorStore; got {store!r:.80}")
        if not isinstance(monitor, Monitor | str | os.PathLike | None):
            raise TypeError(f"monitor must be a Monitor or a directory; got {monitor!r:.80}")
        if not isinstance(keys, int) or keys < 0:
            raise ValueError(f"keys must be a count; got {keys!r}")
        self._store, self._keys, self._prefix = store, keys, prefix
        self._monitor = monitor if isinstance(monitor, Monitor) else None
        self._runs = None if isinstance(monitor, Monitor | None) else Runs(monitor, "monitor")
        self._run_numbers: list[int] = []

    def collect(self) -> Iterator[Metric]:
        """The metrics as they are now. A registry calls this at each scrape."""
        if self._store is not None:
            yield from self._of_store(self._store)
        if (monitor := self._current_monitor()) is not None:
            yield from self._of_monitor(monitor)

    def _current_monitor(self) -> Monitor | None:
        try:
            if self._runs is not None and (numbers := self._runs.numbers()) != self._run_numbers:
                run = self._runs.latest(lambda error: LOG.error("%s", error))
                self._monitor, self._run_numbers = run and run.saved["monitor"], numbers
        except (ModelFileError, OSError) as error:
            # A collector that raises takes every other metric of the process with it.
            LOG.error("the monitor cannot be read: %s", error)
        return self._monitor

    def _of_store(self, store: CalibratorStore) -> Iterator[Metric]:
        name, model = f"{self._prefix}_store", store.snapshot()
        yield GaugeMetricFamily(f"{name}_version", "The version being served.", model.version)
        is_stuck = store.watch_error is not None
        text = "1 if the watched directory's newest version cannot be served."
        yield GaugeMetricFamily(f"{name}_watch_failing", text, int(is_stuck))
        text = "The base model that the served model calibrates."
        yield InfoMetricFamily(f"{name}_model", text, {"source": model.source or ""})

    def _of_monitor(self, monitor: Monitor) -> Iterator[Metric]:
        name, active = f"{self._prefix}_monitor", monitor.active
        yield CounterMetricFamily(f"{name}_rows", "Rows seen.", monitor.rows_seen)
        yield CounterMetricFamily(f"{name}_alerts", "Alerts raised.", monitor.alerts_raised)
        yield GaugeMetricFamily(f"{name}_active_alerts", "Alerts not recovered from.", len(active))
        family = GaugeMetricFamily(f"{name}_alert_pcoc", "The PCOC of each active alert.")
        for alert in active:
            labels = _labels(alert.segment) | {"direction": alert.direction}
            family.add_sample(family.name, labels, alert.pcoc)
        yield family

        recent = monitor.recent()
        largest_first, fields = np.argsort(-recent["predicted"], kind="stable"), recent["field"]
        shown = [
            row
            for field in dict.fromkeys(fields.tolist())
            for row in largest_first[fields[largest_first] == field][
                : 1 if field is None else self._keys
            ]
        ]
        for figure, text in _RECENT.items():
            family = GaugeMetricFamily(f"{name}_{figure}", text)
            for row in shown:
                labels = _labels({} if fields[row] is None else {fields[row]: recent["key"][row]})
                family.add_sample(family.name, labels, float(recent[figure][row]))
            yield family


def _labels(segment: dict[str, Any]) -> dict[str, str]:
    """Distinct segments get distinct labels. Users' text is only ever a value, which is escaped."""
    keys = [None if key is None else _text(key) for key in segment.values()]
    if len(segment) > 1:
        lists = {"field": list(segment), "key": keys}
        return {name: json.dumps(each, ensure_ascii=False) for name, each in lists.items()}
    labels = {"field": "".join(segment), "key": "".join(filter(None, keys))}
    return labels | ({"missing": "true"} if None in keys else {})


def _text(key: object) -> str:
    return key.isoformat() if isinstance(key, date) else str(key)
