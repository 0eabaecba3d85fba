"""The example and the recipes in the manual give what one process does."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import truerate as tr
from support.pages import python_blocks
from support.process import HANG_SECONDS, error_without

EXAMPLE, *RECIPES = python_blocks(Path(__file__).parents[2] / "docs" / "spark.md")
FIELDS = ["media", "format"]


def test_the_example(spark, tmp_path, monkeypatch):
    monkeypatch.undo()  # The sizes that users get.
    monkeypatch.chdir(tmp_path)
    names = {}
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 10_000)
    try:
        exec(EXAMPLE, names)
    finally:
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 50)
    log, before, after = names["log"], names["before"].overall, names["after"].overall
    assert before["gauc"] == pytest.approx(tr.gauc(log["click"], log["pctr"], log["user"]))
    rates = tr.load("model.tr").predict(log["pctr"], log)
    assert after["pcoc"] == pytest.approx(tr.pcoc(log["click"], rates))
    assert abs(after["pcoc"] - 1) < abs(before["pcoc"] - 1)


@pytest.mark.parametrize("recipe", RECIPES, ids=["dask", "concurrent.futures"])
def test_a_recipe(recipe, tmp_path):
    log = pa.table(dict(tr.datasets.simulate_ad_log(5000, media=5, base_rate=0.2)))
    (tmp_path / "logs").mkdir()
    for part in range(10):
        pq.write_table(log[500 * part : 500 * (part + 1)], tmp_path / "logs" / f"{part}.parquet")
    (tmp_path / "recipe.py").write_text(recipe)
    subprocess.run([sys.executable, "recipe.py"], cwd=tmp_path, check=True, timeout=HANG_SECONDS)

    report = json.loads((tmp_path / "report.json").read_text())
    local = tr.Evaluator(label="click", score="pctr", segments=FIELDS).update(log).report()
    assert report["overall"] == pytest.approx(local.overall)
    assert len(report["segments"]) == local.segments.num_rows
    fitted = tr.SegmentCalibrator().fit(log["pctr"], log["click"], segments=log.select(FIELDS))
    rates = tr.load(tmp_path / "model.tr").predict(log["pctr"], log)
    np.testing.assert_allclose(rates, fitted.predict(log["pctr"], log), rtol=1e-5)


def test_without_pyspark_the_extra_is_named():
    assert "truerate[spark]" in error_without("pyspark", "truerate.spark")
