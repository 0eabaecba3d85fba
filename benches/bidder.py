"""The example bidder under a fixed load on loopback, during releases and rollbacks."""

import argparse
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

import truerate as tr
from truerate.datasets import simulate_ad_log

CONFIG = Path(__file__).parent.parent / "examples" / "bidder.conf.py"
CANDIDATES, CLIENTS, WORKERS, MEDIUM = 300, 4, 2, 3
# Turns a hang into a failure. It is no measure of speed.
PATIENCE_SECONDS = 120


@contextmanager
def server(directory: str) -> Iterator[int]:
    """Gunicorn on a free port of loopback, which it is handed already open."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor = listener.fileno()
        options = ["--config", CONFIG, "--bind", f"fd://{descriptor}", "--log-level", "warning"]
        process = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options],
            env=os.environ | {"MODELS": directory},
            pass_fds=[descriptor],
        )
        port = listener.getsockname()[1]
    try:
        yield port
    finally:
        process.terminate()
        process.wait()


def ask(port: int, path: str, body: str | None = None) -> tuple[int, bytes]:
    """On a new connection, so that either worker may answer."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE_SECONDS)) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def measure(path: str, releases: int, per_second: float) -> dict[str, float]:
    log, rng = simulate_ad_log(100_000), np.random.default_rng(0)
    fit = tr.SegmentCalibrator().fit
    segments = {name: log[name] for name in ("media", "format")}
    models = [fit(log["pctr"] / n, log["click"], segments=segments).model_ for n in (1, 2, 3)]
    scores, formats = rng.uniform(0.001, 0.05, CANDIDATES), rng.integers(0, 8, CANDIDATES)
    auction = {"media": MEDIUM, "formats": formats.tolist(), "scores": scores.tolist()}
    body = json.dumps(auction | {"bids": [1.0] * CANDIDATES})
    directory, stop, answers = tr.ModelDirectory(path, keep=releases + 2), threading.Event(), []
    released = {directory.publish(models[0]): 0.0}

    def client(port: int) -> None:
        due = time.perf_counter()
        while not stop.wait(max(due - time.perf_counter(), 0)):
            began, (status, answer) = time.perf_counter(), ask(port, "/bid", body)
            assert status == 200, answer
            answers.append(json.loads(answer) | {"began": began, "ended": time.perf_counter()})
            due = max(due + CLIENTS / per_second, began)

    def wait_for_both(version: int) -> None:
        deadline = time.perf_counter() + PATIENCE_SECONDS
        while len({a["worker"] for a in answers if a["version"] == version}) < WORKERS:
            assert time.perf_counter() < deadline, f"a worker never served version {version}"
            for ended in (each for each in clients if each.done()):
                ended.result()
            time.sleep(0.05)

    with server(path) as port, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, port) for _ in range(CLIENTS)]
        try:
            wait_for_both(1)
            began = time.perf_counter()
            for step in range(1, releases + 1):
                time.sleep(max(began + step - 1 - time.perf_counter(), 0))
                now = time.perf_counter()
                version = directory.publish(models[step % 3]) if step % 3 else directory.rollback()
                released[version] = now
            wait_for_both(version)
        finally:
            stop.set()
        for each in clients:
            each.result()
        assert f"truerate_store_version {version}.0" in ask(port, "/metrics")[1].decode()
        assert ask(port, "/bid", body.replace('"scores": [0', '"scores": [7'))[0] == 422

    keys = {"media": MEDIUM, "format": formats}
    best = {version: directory.load(version).predict(scores, keys).max() for version in released}
    assert all(answer["served_score"] == best[answer["version"]] for answer in answers)
    workers = {answer["worker"] for answer in answers}
    assert len(workers) == WORKERS, "a worker was replaced"
    lags = [
        min(a["ended"] for a in answers if a["worker"] == worker and a["version"] >= version) - when
        for worker in workers
        for version, when in released.items()
        if version > 1
    ]
    seconds = [answer["ended"] - answer["began"] for answer in answers if answer["began"] > began]
    return {
        "requests, each answered rightly for its version": len(answers),
        "releases and rollbacks": releases,
        "seconds until a worker answers with a new version, median": np.median(lags),
        "the same, at worst": max(lags),
        "milliseconds for a request, median": 1000 * np.median(seconds),
        "the same, 99th percentile": 1000 * np.quantile(seconds, 0.99),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=60, help="one comes each second")
    parser.add_argument("--rate", type=float, default=300, help="requests a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as path:
        for name, value in measure(path, options.releases, options.rate).items():
            print(f"{name}: {value:.5g}")


if __name__ == "__main__":
    main()
