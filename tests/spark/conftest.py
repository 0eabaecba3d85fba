"""One cluster for all tests, with sizes lowered so that tiny logs take the paths of huge ones."""

from functools import reduce

import pyarrow.parquet as pq
import pytest
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from support.cluster import local_cluster
from truerate.spark import _jobs

# Compiling hot code further would cost these short jobs more than it saves.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def spark():
    settings = {
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.locality.wait": 0,
        "spark.sql.execution.arrow.maxRecordsPerBatch": 50,
        "spark.sql.shuffle.partitions": 2,
        "spark.task.maxFailures": 2,
    }
    with local_cluster(settings) as session:
        yield session


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(_jobs, "CHUNK_ROWS", 100)
    monkeypatch.setattr(_jobs, "RANGE_ROWS", 200)
    monkeypatch.setattr(_jobs, "GROUP_ROWS", 300)


@pytest.fixture
def deep_tree(monkeypatch):
    monkeypatch.setattr(_jobs, "FAN_IN", 2)


@pytest.fixture(scope="session")
def frame_of(spark, tmp_path_factory):
    """Makes a DataFrame with a partition for each of some tables, empty ones included."""

    def frame_of(*parts):
        paths = [str(tmp_path_factory.mktemp("part") / "rows.parquet") for _ in parts]
        for part, path in zip(parts, paths, strict=True):
            pq.write_table(part, path)
        reader = spark.read.schema(from_arrow_schema(parts[0].schema, prefer_timestamp_ntz=True))
        return reduce(DataFrame.union, map(reader.parquet, paths))

    return frame_of
