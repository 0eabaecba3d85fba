"""Passing a call on to scikit-learn, which then gives its own result, warning or error."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import sklearn

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# The installed scikit-learn's major and minor version.
SERIES = tuple(int(number) for number in re.findall(r"\d+", sklearn.__version__)[:2])


class Unhandled(ValueError):
    """The kernels do not cover this call."""


def require(condition: object) -> None:
    """Leave the call to scikit-learn unless `condition` holds."""
    if not condition:
        raise Unhandled


def falls_back_to(
    original: Callable[..., Any],
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make a function repeat, through `original`, any call that it or a kernel refuses."""

    def decorate(fast: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        names = list(inspect.signature(fast).parameters)
        # Releases of scikit-learn change their defaults, and the installed one's must hold.
        defaults = fast.__kwdefaults__ or {}
        for name, parameter in inspect.signature(original).parameters.items():
            if name in defaults:
                defaults[name] = parameter.default

        @wraps(fast)
        def drop_in(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            try:
                return fast(*args, **kwargs)
            except (TypeError, ValueError):
                pass  # Leaving the handler keeps this error out of scikit-learn's traceback.
            refuse_silent_faults(dict(zip(names, args, strict=False)) | kwargs)
            result: Result = original(*args, **kwargs)
            return result

        return drop_in

    return decorate


def refuse_silent_faults(arguments: dict[str, Any]) -> None:
    """Raise for the input that scikit-learn would accept, and answer wrongly."""
    for name, value in arguments.items():
        if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
            row = np.nonzero(np.atleast_1d(value.mask))[0][0]
            raise ValueError(f"{name}: row {row} is masked; drop or fill the masked rows")
    try:
        weights = np.asarray(arguments.get("sample_weight"), dtype=np.float64).ravel()
    except (TypeError, ValueError, RuntimeError):
        return  # Not numbers, or on another device.
    if (negative := np.flatnonzero(weights < 0)).size:
        row = negative[0]
        raise ValueError(
            f"sample_weight: row {row} is {weights[row]}; weights must not be negative"
        )
