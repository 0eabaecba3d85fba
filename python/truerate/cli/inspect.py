"""`truerate inspect`: what a model file holds."""

import json
import math
from contextlib import suppress
from typing import Any

from ..model import Model
from ..table import Table, format_value
from .models import key_kinds, load_model, unseen_key

_SCORES = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.9)


def inspect(path: str, *, as_json: bool) -> None:
    model, calibrator = load_model(path)
    kinds, curve = key_kinds(model), _curve(model)
    facts = {
        "calibrator": calibrator and type(calibrator).__name__,
        "parameters": calibrator and calibrator.get_params(),
        "rows_seen": calibrator and calibrator.rows_seen,
        "source": model.source,
    }
    if as_json:
        fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
        points = [{"score": score, "rate": rate} for score, rate in curve.items()]
        print(json.dumps(facts | {"fields": fields, "curve": points}, default=str))
        return
    print(format_value(repr(model)))
    print(format_value(f"State: {calibrator!r}") if calibrator else "State: not kept")
    if kinds:
        print(f"\n{Table({'field': list(kinds), 'keys': list(map(format_value, kinds.values()))})}")
    if curve:
        print("\nThe curve" + (", for keys that the model has not seen:" if kinds else ":"))
        print(Table({"score": list(curve), "rate": list(curve.values())}))


def _curve(model: Model) -> dict[float, float]:
    keys: dict[str, Any] = {name: unseen_key(kind) for name, kind in key_kinds(model).items()}
    rates = {}
    for score in _SCORES:
        # An isotonic model may be undefined outside the scores that it was fitted on.
        with suppress(ValueError):
            rates[score] = model.predict_one(score, keys)
    return {score: rate for score, rate in rates.items() if not math.isnan(rate)}
