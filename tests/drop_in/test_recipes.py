"""The recipes in the manual give the right figures, and calibrators can be cloned."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import truerate as tr
from support.pages import python_blocks
from support.parity import click_log

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


def run_recipe(library):
    """The names left by the page's first example and the one that imports `library`."""
    setup, *recipes = python_blocks(PAGE)
    (recipe,) = (code for code in recipes if f"import {library}" in code)
    names = {}
    exec(setup + recipe, names)
    return names


def figures(valid, rates):
    pcoc = rates.sum(dtype=float) / valid["click"].sum()
    return {"gauc": tr.gauc(valid["click"], rates, valid["user"]), "pcoc": pcoc}


def test_lightgbm_reports_the_figures_of_its_best_model():
    names = run_recipe("lightgbm")
    model = names["lightgbm_model"]
    expected = figures(names["valid"], model.predict(names["X_valid"]))
    assert dict(model.best_score["valid_0"]) == pytest.approx(expected)


def test_xgboost_reports_the_figures_of_each_round_and_picks_by_gauc():
    names = run_recipe("xgboost")
    model, history = names["xgboost_model"], names["history"]["valid"]
    expected = figures(names["valid"], model.predict(names["valid_matrix"]))
    assert {name: values[-1] for name, values in history.items()} == pytest.approx(
        expected, abs=1e-6
    )
    assert model.best_score == max(history["gauc"])


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_lazy_query_keeps_the_model_that_it_was_built_with(engine):
    names = run_recipe("polars")
    valid, calibrator = names["valid"], names["calibrator"]
    expected = calibrator.predict(valid["pctr"].astype(float), segments=valid)
    names["store"].publish(tr.Isotonic().fit([0, 1], [0, 0]), allow_schema_change=True)
    np.testing.assert_array_equal(names["query"].collect(engine=engine)["rate"], expected)


@pytest.mark.parametrize(
    "calibrator",
    [
        tr.Isotonic(y_max=0.5, out_of_bounds="nan"),
        tr.StreamingIsotonic(presorted=True),
        tr.SmoothIsotonic(),
        tr.SegmentCalibrator(crosses=[("media", "format")]),
    ],
    ids=repr,
)
def test_a_clone_is_unfitted_and_fits_the_same(calibrator):
    y_true, y_score = click_log(2_000)
    y_score.sort()
    keys = {"media": np.arange(2_000) % 3, "format": np.arange(2_000) % 2}
    segments = {"segments": keys} if isinstance(calibrator, tr.SegmentCalibrator) else {}
    expected = calibrator.fit(y_score, y_true, **segments).predict(y_score, **segments)
    copy = clone(calibrator)
    assert (type(copy), copy.get_params()) == (type(calibrator), calibrator.get_params())
    with pytest.raises(tr.NotFittedError):
        copy.predict(y_score, **segments)
    found = copy.fit(y_score, y_true, **segments).predict(y_score, **segments)
    np.testing.assert_array_equal(found, expected)
