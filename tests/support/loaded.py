"""Everything that can be done with a file that may be damaged in any way.

Each check raises only for a fault: a panic, an error of the wrong type, or an unsafe result.
"""

import pickle
import zlib
from contextlib import suppress
from functools import cache

import numpy as np

import truerate as tr
from truerate import _native
from truerate.bias import DelayCurve, PositionBias
from truerate.calibrator import Calibrator, Mergeable

from . import exchange
from .arrays import arrays_of, json_of
from .saved import EVALUATORS, KEYS, KINDS, PROBE, SCORES, batch, feed, results

# Users are told to expect these, and PyO3's PanicException is neither.
refusal_allowed = suppress(ValueError, TypeError)
NETWORK = "network"
# Enough rows for whole vectors and a remainder, which take different paths.
MANY_SCORES = np.tile(SCORES, 6)
TYPES = ("string", "integer", "bytes", "bool", "date", "zoned datetime", None)
KEYS_BY_KIND = dict(zip(TYPES, PROBE.values(), strict=True))


def check_model(model):
    repr(model)
    columns = [KEYS_BY_KIND[kind] for kind in model._core.key_kinds]
    keys = {name: column * 6 for name, column in zip(model.fields, columns, strict=True)}
    first = {name: column[0] for name, column in keys.items()}
    content = model.__getstate__()
    gives_rates = "direct" not in json_of(arrays_of(content)["model"])["form"]
    for predict in (
        lambda: model.predict(MANY_SCORES, keys),
        lambda: model.predict(MANY_SCORES.astype(np.float32), first),
        lambda: tr.CalibratorStore(model).predict_one(0.3, first or None),
    ):
        if gives_rates:
            rates = predict()
            assert np.all((rates >= 0) & (rates <= 1)), rates
        else:
            with refusal_allowed:
                predict()
    with refusal_allowed:
        model.predict([-1e308, -1, 2, 1e308], first)
    _native.Model.from_bytes(content)


@cache
def sound(name):
    """The pickle of an undamaged thing of this kind, which has seen later rows."""
    return pickle.dumps(KINDS[name].carry_on(KINDS[name].new()))


def check_results(thing):
    repr(thing)
    if isinstance(thing, Calibrator):
        model = None
        with refusal_allowed:
            model = thing.model_
        if model is not None:
            check_model(model)
            with refusal_allowed:
                if isinstance(thing, tr.SegmentCalibrator):
                    thing.explain({name: keys[0] for name, keys in KEYS.items()})
        return
    found = {}
    with refusal_allowed:
        found = results(thing)
        if isinstance(thing, tr.Evaluator):
            str(thing.report())
        if isinstance(thing, tr.Monitor):
            [*map(str, thing.active)]
    if isinstance(thing, PositionBias):
        assert not any(exposure < 0 for exposure in found.get("of_positions", ())), found
    if isinstance(thing, DelayCurve):
        assert all(0 <= share <= 1 for share in found.get("exposure", ())), found


def check_state(name, thing, step):
    """Solving is slow, so each file gets one of four `step`s before it."""
    twin = pickle.loads(pickle.dumps(thing))
    if step == 1 and isinstance(thing, Mergeable | tr.Evaluator):
        # With itself, and then each way round with a sound one.
        other = pickle.loads(sound(name))
        for total, part in ((twin, thing), (twin, other), (other, thing)):
            with refusal_allowed:
                if type(total) is type(part):
                    total.merge(part)
        check_results(twin)
        thing = other
    elif step and isinstance(thing, Mergeable | tr.Evaluator | tr.Monitor):
        with refusal_allowed:
            feed(thing, batch(400 if step == 2 else 1, 24), KINDS[name].fields)
    check_results(thing)
    pickle.dumps(thing)


def check_codebook(content):
    codebook, settings, weights = _native.Codebook.from_bytes(content)
    with refusal_allowed:
        codes = codebook.encode(PROBE, SCORES).reshape(len(SCORES), -1)
        assert (codes < codebook.sizes).all()
    codebook.to_bytes(settings, {name: array.tobytes() for name, array in weights.items()})


def check(name, content, path):
    """`name` is that of the kind or of the Spark message that `content` stands for."""
    job, _, message = name.partition("/")
    if message:
        with refusal_allowed:
            exchange.run_with(exchange.JOBS[job], message, content)
        return
    try:
        if name == NETWORK:
            return check_codebook(content)
        if name in EVALUATORS:
            thing = KINDS[name].new()
            thing.__setstate__((*thing.__getstate__()[:-1], content))
        else:
            path.write_bytes(content)
            thing = tr.load(path)
    except tr.ModelFileError:
        return
    if isinstance(thing, tr.Model):
        check_model(thing)
    else:
        check_state(name, thing, zlib.crc32(content) % 4)
