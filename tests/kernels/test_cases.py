"""Small inputs of the kinds that break other libraries, from data/cases.json.

The expected numbers come from exact fractions or 80-digit arithmetic. Among a case's inputs,
`repeat` is how often each row occurs, `chunks` are batch sizes, and `dtype`, `layout`, `container`,
`mask` and `score_index` say how the scores are held.
"""

import json
import math
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reference
import truerate as tr
from support.containers import CONTAINERS, arrow_chunks
from support.logs import Log
from support.optional import pl
from support.subjects import STREAMING

CASES = json.loads((Path(__file__).parent.parent / "data" / "cases.json").read_text())
SETTINGS = {"weighting", "bins", "strategy", "eps", "increasing", "out_of_bounds"}


def cases(where):
    return pytest.mark.parametrize("case", list(filter(where, CASES)), ids=lambda case: case["id"])


def numbers(values):
    return [float(value) if value in ("nan", "inf", "-inf") else value for value in values]


def read_log(inputs):
    def read(name, dtype=None):
        if name not in inputs:
            return None
        return np.repeat(np.array(numbers(inputs[name]), dtype), inputs.get("repeat", 1))

    return Log(
        label=read("y_true"),
        score=read("y_score", inputs.get("dtype", "float64")),
        weight=read("sample_weight", inputs.get("weight_dtype", "float64")),
        key=inputs.get("groups"),
    )


def held_as_described(log, inputs):
    if "label_bytes" in inputs:
        return log.replace(label=np.array(inputs["label_bytes"], np.uint8).view(bool))
    if "chunks" in inputs:
        return log.map(lambda column: arrow_chunks(column, np.cumsum(inputs["chunks"])[:-1]))
    holders = CONTAINERS | {
        None: lambda scores: scores,
        "polars": lambda _: pl.Series(inputs["y_score"]),
        "pandas": lambda scores: pd.Series(scores, index=inputs["score_index"]),
        "masked": lambda scores: np.ma.array(scores, mask=inputs["mask"]),
    }
    if inputs.get("container") == "pandas":
        log = log.replace(label=pd.Series(log.label))
    return log.replace(score=holders[inputs.get("layout", inputs.get("container"))](log.score))


def new_scores(inputs):
    return np.array(numbers(inputs.get("new_score", inputs["y_score"])), inputs.get("dtype", float))


def settings(inputs):
    return {name: inputs[name] for name in SETTINGS & inputs.keys()}


def measure(library, case, log):
    columns = [log.label, log.score] + ([] if log.key is None else [log.key])
    metric = getattr(library, case["function"])
    return metric(*columns, sample_weight=log.weight, **settings(case["inputs"]))


def segments(keys):
    """A key that is a list has a value for each of two fields."""
    if not isinstance(keys[0], list):
        return keys
    return {"first": [key[0] for key in keys], "second": [key[1] for key in keys]}


def run(case):
    inputs = case["inputs"]
    log = held_as_described(read_log(inputs), inputs)
    match case["function"]:
        case "isotonic":
            calibrator = tr.Isotonic(**settings(inputs))
        case "platt":
            calibrator = tr.Platt(input="score")
        case "segments":
            calibrator = tr.PerSegment(tr.Isotonic(), min_positives=0)
            calibrator.fit(log.score, log.label, segments=segments(log.key))
            return calibrator.predict(new_scores(inputs), segments(inputs["new_groups"]))
        case _:
            return measure(tr, case, log)
    return calibrator.fit(log.score, log.label, log.weight).predict(new_scores(inputs))


def assert_expected(actual, case):
    expected = case["expected"]
    expected = numbers(expected) if isinstance(expected, list) else expected
    np.testing.assert_allclose(actual, expected, rtol=case["rtol"], err_msg=case["why"])


def has_answer(case):
    return not isinstance(case["expected"], str)


@cases(has_answer)
def test_answer(case):
    missing_group = case["function"] == "gauc" and None in case["inputs"]["groups"]
    with pytest.warns(tr.MissingGroupWarning) if missing_group else nullcontext():
        assert_expected(run(case), case)


@cases(lambda case: case["expected"] == "error")
def test_error(case):
    with pytest.raises(
        (ValueError, TypeError), match=r"y_true|y_score|sample_weight|segments|empty|no rows"
    ):
        run(case)


@cases(lambda case: case["expected"] == "undefined")
def test_undefined(case):
    with pytest.warns(tr.UndefinedMetricWarning):
        assert math.isnan(run(case))


@cases(lambda case: case["function"] == "isotonic" and "chunks" in case["inputs"])
def test_answer_from_batches(case):
    inputs = case["inputs"]
    batches = read_log(inputs).cut(np.cumsum(inputs["chunks"])[:-1])
    assert_expected(STREAMING.update(*batches).predict(new_scores(inputs)), case)


@cases(lambda case: has_answer(case) and np.sum(case["inputs"].get("repeat", 0)) < 1000)
def test_the_oracle_gives_the_answer(case):
    inputs = case["inputs"]
    log = read_log(inputs).map(lambda column: np.array(column).tolist())
    probe, weight = new_scores(inputs).tolist(), {"sample_weight": log.weight}
    match case["function"]:
        case "isotonic":
            answer = reference.isotonic(log.score, log.label, probe, **weight, **settings(inputs))
        case "platt":
            answer = reference.platt(log.score, log.label, probe, **weight, input="score")
        case "segments":
            own = [[key == new for key in inputs["groups"]] for new in inputs["new_groups"]]
            answer = [
                reference.isotonic(log.score, log.label, [score], sample_weight=rows)[0]
                for score, rows in zip(probe, own, strict=True)
            ]
        case _:
            answer = measure(reference, case, log)
    assert_expected(answer, case)
