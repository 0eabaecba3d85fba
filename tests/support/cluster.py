"""A Spark cluster of processes on this machine, which listens on the loopback address alone."""

import os
import sys
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from pyspark.sql import SparkSession

LOOPBACK = "127.0.0.1"
EXECUTORS = 2
#: Turns a deadlock into a failure, and lets a busy machine pause. It is no measure of speed.
PATIENCE_SECONDS = 1800


@contextmanager
def local_cluster(settings, *, megabytes=1024):
    """A session with two executors of one core each."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ.update(
            PYSPARK_PYTHON=sys.executable,
            SPARK_LOCAL_IP=LOOPBACK,
            SPARK_LOCAL_HOSTNAME="localhost",
            SPARK_LOCAL_DIRS=scratch,
        )
        defaults = {
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.executor.memory": f"{megabytes}m",
            "spark.default.parallelism": EXECUTORS,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.warehouse.dir": os.path.join(scratch, "warehouse"),
            "spark.network.timeout": f"{PATIENCE_SECONDS}s",
            "spark.worker.timeout": PATIENCE_SECONDS,
            "spark.python.authenticate.socketTimeout": f"{PATIENCE_SECONDS}s",
        }
        builder = SparkSession.builder.master(f"local-cluster[{EXECUTORS},1,{megabytes}]")
        session = builder.config(map=defaults | settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
