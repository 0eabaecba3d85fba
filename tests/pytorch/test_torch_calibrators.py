"""The field-aware calibrators: what they learn, and that they keep the input contract."""

import copy
import datetime as dt
import json
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import truerate as tr
from support.compare import assert_close, assert_identical
from support.containers import CONTAINERS, FRAMES
from support.logs import expit, logit, small_log
from truerate import _native
from truerate.torch import AdaCalib, NeuralCalibration

pytestmark = pytest.mark.filterwarnings("ignore::truerate.ConvergenceWarning")

LOG = small_log(600)
FIELDS = {"media": np.array(["news", "games"])[LOG.key // 2], "format": LOG.key % 2}
each_kind = pytest.mark.parametrize("kind", [NeuralCalibration, AdaCalib])


def fit(kind, log=LOG, **parameters):
    """A few large steps: enough for every key to have its own rate."""
    calibrator = kind(**{"max_steps": 6, "learning_rate": 0.01} | parameters)
    return calibrator.fit(log.score, log.label, log.weight, segments=log.key)


def rates(kind, log=LOG):
    return fit(kind, log).predict(LOG.score, LOG.key)


@cache
def two_fields(kind):
    calibrator = fit(kind, LOG.replace(key=FIELDS))
    assert calibrator.steps_ > 0
    return calibrator


def world(bias, rows=30_000):
    rng = np.random.default_rng(0)
    log_odds, key = rng.normal(-2, 1, rows), rng.integers(0, 4, rows)
    truth = expit(bias(log_odds, key))
    return expit(log_odds), rng.random(rows) < truth, key, truth


def excess_loss(truth, predicted):
    return tr.log_loss(truth, predicted) - tr.log_loss(truth, truth)


@each_kind
def test_it_removes_the_bias_of_each_key(kind):
    score, label, key, truth = world(lambda x, key: 0.8 * x + 0.5 * key - 1)
    calibrator = kind(max_steps=60, learning_rate=0.005).fit(score, label, segments=key)
    predicted, one_curve = (
        calibrator.predict(score, key),
        tr.ILPS().fit(score, label).predict(score),
    )
    assert excess_loss(truth, predicted) < 0.05 * excess_loss(truth, one_curve)
    assert tr.pcoc(label, predicted) == pytest.approx(1, abs=1e-4)
    low, unseen, high = calibrator.predict([0.1] * 3, [0, 9999, 3])
    assert low < unseen < high


def test_adacalib_gives_each_key_its_own_slope_and_neural_calibration_cannot():
    score, label, key, truth = world(lambda x, key: (0.3 + 0.5 * key) * (x + 2) - 2)
    adaptive, additive = (
        kind(max_steps=60, learning_rate=0.01).fit(score, label, segments=key).predict(score, key)
        for kind in (AdaCalib, NeuralCalibration)
    )
    assert excess_loss(truth, adaptive) < 0.3 * excess_loss(truth, additive)


@each_kind
def test_keys_that_are_noise_do_little_harm(kind):
    score, label, _, truth = world(lambda x, key: x - 0.5, rows=10_000)
    key = np.arange(len(score)) % 2000
    predicted = kind().fit(score, label, segments=key).predict(score, key)
    assert excess_loss(truth, predicted) < 0.1 * excess_loss(truth, score)


@each_kind
@pytest.mark.parametrize("media", ["news", "games", "unseen", None])
def test_rates_rise_and_are_never_zero_or_one(kind, media):
    scores, segments = expit(np.linspace(-12, 12, 500)), {"media": media, "format": 0}
    assert (np.diff(two_fields(kind).predict(scores, segments)) > 0).all()
    ends = two_fields(kind).predict(np.float32([0, 1]), segments)
    assert ends.dtype == np.float32
    assert 0 < ends[0] < ends[1] < 1


@each_kind
def test_without_enough_to_learn_from_it_is_ilps(kind):
    for log in (
        LOG[:1],
        LOG[::200],
        LOG.replace(label=0 * LOG.label),
        LOG.replace(label=1 + 0 * LOG.label),
    ):
        calibrator, curve = fit(kind, log), tr.ILPS().fit(log.score, log.label, log.weight)
        assert calibrator.steps_ == 0
        assert_close(calibrator.predict(log.score, log.key), curve.predict(log.score), rtol=0.01)


@each_kind
def test_scores_of_zero_and_one_can_be_fitted(kind):
    log = LOG.spoil("score", [0, 1], 0).spoil("score", [-2, -1], 1)
    predicted = fit(kind, log).predict(log.score, log.key)
    assert tr.log_loss(log.label, predicted) < tr.log_loss(log.label, log.score)


@pytest.mark.parametrize("hold", [*CONTAINERS.values(), torch.tensor], ids=[*CONTAINERS, "torch"])
def test_any_container(hold):
    """The two kinds read their input with the same code."""
    held, expected = LOG.map(hold), cached_rates()
    assert_identical(fit(NeuralCalibration, held).predict(held.score, held.key), expected)


@cache
def cached_rates():
    return rates(NeuralCalibration)


@each_kind
def test_inputs_and_the_callers_settings_are_left_alone(kind):
    log, state, expected = LOG.map(np.copy), torch.get_rng_state(), rates(kind)
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        assert_identical(rates(kind, log), expected)
    torch.set_default_dtype(torch.float64)
    try:
        assert_identical(rates(kind, log), expected)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_identical(log.columns(), LOG.columns())
    assert torch.equal(torch.get_rng_state(), state)


@each_kind
def test_weights_are_sampling_weights(kind):
    expected = rates(kind)
    for scale in (2.0**-600, 2.0**600):
        assert_close(rates(kind, LOG.replace(weight=scale * LOG.weight)), expected, rtol=1e-5)
    padded = LOG[np.r_[0:50, 0:600]].spoil("weight", slice(50), 0).spoil("key", slice(50), 77)
    assert_identical(rates(kind, padded), expected)
    more_positives = LOG.replace(weight=LOG.weight * (1 + 3 * LOG.label))
    assert (logit(rates(kind, more_positives)) - logit(expected)).mean() > 1


@pytest.mark.parametrize(
    "values",
    [
        [2**53, 2**53 + 1, -1],
        ["", "None", "é新闻"],
        [b"a", b"", b"\xff"],
        [dt.date(2024, 1, day) for day in (3, 1, 2)],
        [dt.datetime(2024, 1, day, tzinfo=dt.UTC) for day in (3, 1, 2)],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_keys_are_numbered_by_value(values):
    first, second, unseen = values
    codebook = _native.Codebook([first, first, None, second, None], np.ones(5, bool))
    asked = [second, None, unseen, first]
    for held in (asked, pd.Categorical(pd.Series(asked, dtype=object))):
        assert codebook.encode(held, np.zeros(4)).tolist() == [3, 1, 0, 2]


def test_many_keys_get_distinct_codes():
    keys = np.random.default_rng(0).zipf(1.1, 200_000)
    codes = _native.Codebook(keys, np.ones(len(keys), bool)).encode(keys, np.zeros(len(keys)))
    assert_identical(codes, 2 + pd.factorize(keys)[0])


@each_kind
def test_fields_match_by_name_and_a_scalar_stands_for_every_row(kind):
    calibrator = two_fields(kind)
    expected = calibrator.predict(LOG.score, FIELDS)
    reordered = {"price": LOG.score, "format": FIELDS["format"], "media": FIELDS["media"]}
    for frame in FRAMES.values():
        assert_identical(calibrator.predict(LOG.score, frame(reordered)), expected)
    rows = LOG.key == 1
    assert_close(
        calibrator.predict(LOG.score[rows], {"media": "news", "format": 1}), expected[rows]
    )
    assert calibrator.fields == ("media", "format")
    assert calibrator.predict([], {"media": [], "format": []}).shape == (0,)


@each_kind
def test_bad_rows_are_named_and_change_nothing(kind):
    calibrator = copy.deepcopy(two_fields(kind))
    for error, message, log in [
        (ValueError, "^y_score: row 7 is 1.5", LOG.spoil("score", [7], 1.5)),
        (ValueError, "^y_true: row 7 is -1", LOG.spoil("label", [7], -1)),
        (ValueError, "^sample_weight: row 7 is nan", LOG.spoil("weight", [7], math.nan)),
        (ValueError, "^segments: row 7 is 1.5", LOG.spoil("key", [7], 1.5)),
        (ValueError, "swapped", LOG.replace(label=LOG.score, score=LOG.label)),
        (ValueError, "segments.* 599", LOG.replace(key=LOG.key[1:])),
        (ValueError, "pass the columns themselves", LOG.replace(key=["media"])),
        (ValueError, "at least one field", LOG.replace(key={})),
        (ValueError, "empty|no rows", LOG[:0]),
        (TypeError, "segments", LOG.replace(key=[1, "1"] * 300)),
    ]:
        with pytest.raises(error, match=message):
            calibrator.fit(log.score, log.label, log.weight, segments=log.key)
    for error, message, score, segments in [
        (ValueError, "^y_score: row 0 is nan", math.nan, {"media": "news", "format": 0}),
        (ValueError, 'lacks the field "format"', 0.5, {"media": "news"}),
        (ValueError, 'lacks the field "media"', 0.5, ["news"]),
        (ValueError, 'lacks the field "media"', 0.5, None),
        (TypeError, "format", 0.5, {"media": "news", "format": "0"}),
    ]:
        with pytest.raises(error, match=message):
            calibrator.predict([score], segments)
    assert_identical(
        calibrator.predict(LOG.score, FIELDS), two_fields(kind).predict(LOG.score, FIELDS)
    )


@pytest.mark.parametrize(
    "parameters",
    [{"embedding_size": 0}, {"hidden": 8}, {"bins": [0]}, {"learning_rate": 0}, {"field": "site"}],
    ids=str,
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises((TypeError, ValueError), match=next(iter(parameters))):
        fit(AdaCalib, **parameters)


def test_stopping_short_is_warned_of():
    with pytest.warns(tr.ConvergenceWarning, match="max_steps=6") as caught:
        fit(NeuralCalibration)
    assert caught[0].filename == __file__


@each_kind
def test_changing_a_parameter_forgets_the_fit(kind, tmp_path):
    calibrator = copy.deepcopy(two_fields(kind))
    assert repr(calibrator).endswith("(learning_rate=0.01, max_steps=6) <600 rows seen>")
    for blank in (calibrator.set_params(seed=1), pickle.loads(pickle.dumps(calibrator)), kind()):
        with pytest.raises(tr.NotFittedError):
            blank.predict(LOG.score, FIELDS)
        with pytest.raises(tr.NotFittedError):
            blank.save(tmp_path / "blank")


@each_kind
def test_threads_can_share_one(kind):
    calibrator = two_fields(kind)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: calibrator.predict(LOG.score, FIELDS), range(8)):
            assert_identical(result, calibrator.predict(LOG.score, FIELDS))


@each_kind
def test_a_store_refuses_it_and_says_why(kind):
    store = tr.CalibratorStore(tr.PriorCorrection(0.5))
    for serve in (tr.CalibratorStore, store.publish):
        with pytest.raises(TypeError, match=f"^{kind.__name__} is a network, not a Model"):
            serve(two_fields(kind))


@each_kind
def test_files_and_pickles_lose_nothing(kind, tmp_path):
    calibrator, path, link = two_fields(kind), tmp_path / "network", tmp_path / "link"
    path.write_text("before")
    link.hardlink_to(path)
    calibrator.save(path)
    assert link.read_text() == "before"
    for twin in (tr.load(path), pickle.loads(pickle.dumps(calibrator))):
        assert (type(twin), repr(twin), twin.steps_) == (kind, repr(calibrator), calibrator.steps_)
        assert_identical(twin.predict(LOG.score, FIELDS), calibrator.predict(LOG.score, FIELDS))


def test_load_finds_the_class_in_a_fresh_process(tmp_path):
    two_fields(AdaCalib).save(tmp_path / "network")
    code = (
        "import sys, truerate; assert 'torch' not in sys.modules; print(truerate.load(sys.argv[1]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "network"], text=True)
    assert printed.strip() == repr(two_fields(AdaCalib))


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    path = tmp_path / "network"
    two_fields(AdaCalib).save(path)
    content = path.read_bytes()
    places = range(200, len(content), len(content) // 20)
    for variant in [
        *(content[:place] for place in places),
        *(content[:p] + bytes([content[p] ^ 1]) + content[p + 1 :] for p in places),
        content.replace(b'version\\":1', b'version\\":9', 1),
    ]:
        path.write_bytes(variant)
        with pytest.raises(tr.ModelFileError):
            tr.load(path)


@pytest.mark.parametrize(
    "change",
    [
        {"embedding_size": 9},
        {"embedding_size": 2**60},
        {"hidden": [32]},
        {"hidden": None},
        {"x": 1},
    ],
    ids=str,
)
def test_a_file_whose_parts_do_not_fit_is_refused(change, tmp_path):
    codebook, text, weights = _native.Codebook.from_bytes(two_fields(NeuralCalibration)._to_bytes())
    settings, weights = json.loads(text), {name: v.tobytes() for name, v in weights.items()}
    settings["parameters"] |= change
    (tmp_path / "network").write_bytes(codebook.to_bytes(json.dumps(settings), weights))
    with pytest.raises(tr.ModelFileError):
        tr.load(tmp_path / "network")
