"""Options, the list of cases, and the tables printed at the end."""

from collections.abc import Iterator
from typing import Any

import pytest
import threadpoolctl

import truerate as tr
from benches import targets
from benches.containers import CONTAINERS
from benches.job import Case
from benches.jobs import JOBS, REQUESTS
from benches.text import markdown, parse_rows

TIMES = pytest.StashKey[dict[Case, dict[str, float]]]()
LATENCIES = pytest.StashKey[list[dict[str, str]]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("truerate benchmarks")
    group.addoption("--rows", default="300,100k,10M", help="sizes (default: %(default)s)")
    group.addoption("--dtype", default="float32,float64", help="types (default: %(default)s)")
    group.addoption("--seed", type=int, default=0, help="seed of the data (default: %(default)s)")
    group.addoption("--containers", action="store_true", help="also in pandas, Polars and so on")
    group.addoption("--all-times", action="store_true", help="also print every rival's time")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[TIMES] = {}
    config.stash[LATENCIES] = []


def _cases(config: pytest.Config) -> Iterator[Case]:
    sizes = [parse_rows(text) for text in config.getoption("rows").split(",")]
    for job in JOBS:
        for rows in [job.rows] if job.rows else sizes:
            for dtype in config.getoption("dtype").split(","):
                is_held = config.getoption("containers") and job not in REQUESTS
                containers = tuple(CONTAINERS) if is_held else ()
                yield Case(job, rows, dtype, config.getoption("seed"), containers)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "contender" in metafunc.fixturenames:
        pairs = [(case, name) for case in _cases(metafunc.config) for name in case.contenders]
        metafunc.parametrize(("case", "contender"), pairs, ids=str)


@pytest.fixture
def times(request: pytest.FixtureRequest) -> dict[Case, dict[str, float]]:
    return request.config.stash[TIMES]


@pytest.fixture
def latencies(request: pytest.FixtureRequest) -> list[dict[str, str]]:
    return request.config.stash[LATENCIES]


@pytest.hookimpl(tryfirst=True)
def pytest_benchmark_group_stats(config: pytest.Config) -> list[Any] | None:
    """Leaves out pytest-benchmark's hundreds of tables, unless the run is verbose."""
    return None if config.getoption("verbose") > 0 else []


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    tables = []
    if times := config.stash[TIMES]:
        tables.append(targets.ratio_table(times))
        if config.getoption("containers"):
            tables.append(targets.container_table(times))
        if config.getoption("all_times"):
            tables.append(targets.rival_table(times))
    if rows := config.stash[LATENCIES]:
        tables.append(markdown(list(rows[0]), [list(row.values()) for row in rows]))
    if not tables:
        return
    pools = threadpoolctl.threadpool_info()
    kernels = sorted({pool["architecture"] for pool in pools if pool.get("architecture")})
    terminalreporter.section("truerate against its rivals")
    terminalreporter.write_line(
        f"Best times, seed {config.getoption('seed')}, {tr.get_num_threads()} threads, "
        f"BLAS kernels: {', '.join(kernels) or 'unknown'}. A ratio is the rival's time over ours."
    )
    for table in tables:
        terminalreporter.write_line(f"\n{table}")
