"""`monitor`, and the Prometheus collector."""

import json
from datetime import date
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

import truerate as tr
from support.command import refusal, saved, truerate
from support.hours import COLUMNS, ROWS, START, hour
from support.process import error_without
from support.releases import by_field, folder_of, truncate, wait_until
from truerate.prometheus import Collector

MONITOR = ("monitor", "models", "logs", "--served-score", "pctr", *COLUMNS)


def served(number, falls=False):
    """True scores, unless one medium's rate falls."""
    return hour(number, lambda log: 2 - 1.4 * falls * (log["media"] == 1))


def monitored(*options):
    status, output, _ = truerate(*MONITOR, "--json", *options)
    return json.loads(output) | {"status": status}


@pytest.fixture
def quiet_hours():
    for number in range(12):
        saved(f"logs/{number}.parquet", served(number))
    assert truerate(*MONITOR) == (0, "Read 48,000 new rows from 12 files.\nNo alerts.\n", "")


def scraped(**sources):
    registry = CollectorRegistry()
    registry.register(Collector(**sources))
    return lambda: [
        sample
        for family in text_string_to_metric_families(generate_latest(registry).decode())
        for sample in family.samples
    ]


def value(samples, name, **labels):
    [found] = (s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
    return found


def test_runs_give_the_alerts_of_one_monitor_each_once(quiet_hours):
    monitor, statuses = tr.Monitor(), []
    for number in range(15):
        log = served(number, falls=number >= 12)
        keys = {"media": log["media"]}
        alerts = monitor.update(log["click"], log["pctr"], time=log["time"], segments=keys)
        if number >= 12:
            saved(f"logs/{number}.parquet", log)
            found = monitored()
            assert [a["segment"] for a in found["alerts"]] == [a.segment for a in alerts]
            assert (found["rows"], found["status"]) == (ROWS, 3 if alerts else 0)
            statuses.append(found["status"])
    assert statuses[0] == 3 and 0 in statuses
    again = truerate(*MONITOR)
    assert again.status == 0 and "Still active: media=1: scores are too high" in again.output
    assert [a["pcoc"] for a in monitored()["active"]] == pytest.approx(
        [a.pcoc for a in monitor.active]
    )


def test_other_settings_need_a_restart(quiet_hours):
    assert "--tolerance is 0.2, but was 0.1" in refusal(*MONITOR, "--tolerance", "0.2")
    assert monitored("--tolerance", "0.2", "--restart")["rows"] == 12 * ROWS


def test_damaged_state_falls_back_and_counts_nothing_twice(quiet_hours):
    saved("logs/12.parquet", served(12))
    monitored()
    truncate(Path("models/monitor/run-000002/monitor.truerate"))
    assert monitored()["rows"] == ROWS
    assert tr.load("models/monitor/run-000003/monitor.truerate").rows_seen == 13 * ROWS


def test_the_collector_follows_the_command(quiet_hours):
    scrape = scraped(monitor="models", keys=2)
    assert value(scrape(), "truerate_monitor_rows_total") == 12 * ROWS
    assert value(scrape(), "truerate_monitor_pcoc", field="") == pytest.approx(1, abs=0.05)
    assert sum(sample.name == "truerate_monitor_pcoc" for sample in scrape()) == 3
    saved("logs/12.parquet", served(12, falls=True))
    monitored()
    assert value(scrape(), "truerate_monitor_alert_pcoc", key="1", direction="over") > 2
    assert scraped(monitor="not yet")() == []


def test_the_collector_shows_a_stores_version_and_trouble():
    directory = tr.ModelDirectory("models")
    for _ in range(2):
        directory.publish(by_field("media", 'v"1'))
    store = tr.CalibratorStore.from_directory(directory, every="1ms")
    scrape = scraped(store=store, prefix="ctr")
    assert [sample.value for sample in scrape()] == [2, 0, 1]
    assert value(scrape(), "ctr_store_model_info", source='v"1') == 1
    folder_of(directory, 2).rename("elsewhere")
    wait_until(lambda: value(scrape(), "ctr_store_watch_failing") == 1)
    store.stop_watching()


@pytest.mark.parametrize(
    "keys",
    [['a"} 1\nup{', "\\", "", None, "None", "新闻"], [b"\xff", b"\\xff"], [date(2024, 1, 1), None]],
)
def test_keys_stay_text_and_stay_apart(keys):
    monitor, count = tr.Monitor(), len(keys)
    segments = {"a b": keys, "other": [1] * count}
    for number in range(30):
        clicks, scores = [100 * (number < 24)] + [100] * (count - 1), [0.01] * count
        options = {"impressions": [10_000] * count, "time": START + 3600 * number}
        monitor.update(clicks, scores, segments=segments, **options)
    samples = scraped(monitor=monitor)()
    assert len({(s.name, *sorted(s.labels.items())) for s in samples}) == len(samples)
    assert value(samples, "truerate_monitor_active_alerts") == len(monitor.active) > 0
    shown = [s for s in samples if s.name.endswith("_observed") and s.labels["field"] == "a b"]
    assert len(shown) == count
    if isinstance(keys[0], str):
        assert {sample.labels["key"] for sample in shown} == set(keys) - {None}


def test_the_extra_is_named():
    assert "truerate[prometheus]" in error_without("prometheus_client", "truerate.prometheus")
