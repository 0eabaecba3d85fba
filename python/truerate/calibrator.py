"""What every calibrator shares: parameters, its model, merging, and files."""

import inspect
import json
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from . import _native
from ._files import read_saved, write_saved
from ._types import Path
from .errors import ModelFileError, not_fitted
from .model import Model

# The other classes that a file may hold, which are imported only then.
_STORED = {
    "delay_curve": (".bias", "DelayCurve"),
    "monitor": (".monitor", "Monitor"),
    "network": (".torch.calibrators", "_Network"),
    "position_bias": (".bias", "PositionBias"),
}


class Calibrator:
    """The base of the calibrators. A subclass's constructor only stores its parameters."""

    # The classes that a file may name. Loading never imports or calls anything else.
    _kinds: ClassVar[dict[str, type["Calibrator"]]] = {}
    _fit: _native.Fit

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}.") and not cls.__name__.startswith("_"):
            cls._kinds[cls.__name__] = cls

    def __init__(self, **parameters: Any) -> None:
        vars(self).update(parameters, _fit=_native.Fit())

    @property
    def rows_seen(self) -> int:
        """How many rows are behind the fit, whatever their weight."""
        return self._fit.rows_seen

    @property
    def model_(self) -> Model:
        """The immutable model of every row so far. Later fits do not change it."""
        return Model(self._solved())

    def _model(self) -> _native.Model | None:
        return self._fit.model()

    def _solved(self) -> _native.Model:
        model = self._model()
        if model is None:
            raise not_fitted(self)
        return model

    def save(self, path: Path, *, state: bool = False) -> None:
        """Write the model to a file that `load` reads.

        With `state=True` the file also keeps the parameters and what has been seen, and loads as a
        calibrator that can carry on.
        """
        model = self.model_
        if state:
            write_saved(path, self._fit.to_bytes(self._settings()))
        else:
            model.save(path)

    def _recipe(self) -> tuple[str, dict[str, Any]]:
        """The name of the nearest class that is truerate's own, and its parameters."""
        kind = next(cls for cls in type(self).__mro__ if self._kinds.get(cls.__name__) is cls)
        return kind.__name__, {name: getattr(self, name) for name in _defaults(kind)}

    def _settings(self) -> str:
        return json.dumps(_plain(self) | {"rows_seen": self.rows_seen}, default=_plain)

    @classmethod
    def _of_settings(cls, settings: dict[str, Any]) -> "Calibrator":
        """A blank calibrator of whichever kind `settings` name."""
        return cls._kinds[settings["kind"]]._from_settings(settings["parameters"])

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        """A calibrator with parameters that have been through JSON."""
        return cls(**parameters)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name; with `deep`, an inner calibrator's too, as `outer__inner`."""
        own = {name: getattr(self, name) for name in _defaults(type(self))}
        return own | {
            f"{outer}__{inner}": value
            for outer, calibrator in own.items()
            if deep and isinstance(calibrator, Calibrator)
            for inner, value in calibrator.get_params().items()
        }

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters. A change forgets the fit, which was made with the old ones."""
        own = {name: parameters.get(name, getattr(self, name)) for name in _defaults(type(self))}
        known = list(type(self)(**own).get_params())
        if unknown := [name for name in parameters if name not in known]:
            raise ValueError(f"{type(self).__name__} has no parameters {unknown}; it has {known}")
        for name, value in own.items():
            prefix = f"{name}__"
            inner = {
                k.removeprefix(prefix): v for k, v in parameters.items() if k.startswith(prefix)
            }
            if inner and (current := value.get_params()) != current | inner:
                # A changed copy, since other calibrators may share the inner one.
                value = type(value)(**value.get_params(deep=False)).set_params(**inner)
            if name in parameters or inner:
                setattr(self, name, value)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _defaults(type(self)) and name in vars(self) and getattr(self, name) != value:
            vars(self)["_fit"] = _native.Fit()
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fit": self._fit.to_bytes(self._settings())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _fit=_read(state["_fit"], checked=False)[0])

    def __sklearn_is_fitted__(self) -> bool:
        return self._model() is not None

    def __repr__(self) -> str:
        defaults = _defaults(type(self))
        changed = [f"{k}={v!r}" for k, v in self.get_params(deep=False).items() if v != defaults[k]]
        seen = f" <{self.rows_seen:,} rows seen>" if self.rows_seen else ""
        return f"{type(self).__name__}({', '.join(changed)}){seen}"


class Mergeable(Calibrator):
    """A calibrator that keeps sums of its rows, and so can learn in batches."""

    def _method(self) -> Any:
        """How the core is to learn, given the parameters."""
        raise NotImplementedError

    def merge(self, other: Self) -> Self:
        """Add what `other` has seen, as if its rows had been given here. `other` is unchanged."""
        if type(other) is not type(self):
            raise TypeError(f"a {type(self).__name__} cannot merge a {type(other).__name__}")
        if other._method() != self._method():
            raise ValueError(f"only the same settings can be merged; got {self!r} and {other!r}")
        self._fit.merge(other._fit)
        return self


def _plain(value: object) -> Any:
    """A calibrator, or a parameter that JSON has no type for, in the types that it has."""
    if isinstance(value, Calibrator):
        return dict(zip(("kind", "parameters"), value._recipe(), strict=True))
    return np.asarray(value).tolist()


def _read_defaults(kind: type[Calibrator]) -> dict[str, Any]:
    return {name: value.default for name, value in inspect.signature(kind).parameters.items()}


# Reading a signature takes longer than a small fit.
_defaults: Callable[..., dict[str, Any]] = cache(_read_defaults)


def _read(content: bytes, *, checked: bool) -> tuple[_native.Fit, Calibrator | None]:
    """The fit in a file and, if the file keeps one, a blank calibrator of its kind.

    A pickle's parameters are not `checked`, since they need not be valid before a fit.
    """
    fit, text = _native.Fit.from_bytes(content)
    if text is None:
        return fit, None
    try:
        settings = json.loads(text)
        fit.restore_rows_seen(settings["rows_seen"])
        calibrator = Calibrator._of_settings(settings)
        if checked and isinstance(calibrator, Mergeable):
            calibrator._method()
        return fit, calibrator
    except (
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        OverflowError,
        RecursionError,
    ) as error:
        message = f"the file holds a calibrator that this release cannot read: {text:.200}"
        raise ModelFileError(message) from error


def load(path: Path) -> Any:
    """Read a file that a `save` wrote.

    A calibrator's file gives its `Model`, or with `save(state=True)` the calibrator itself. A
    network, a `Monitor`, a `truerate.bias.DelayCurve` and a `truerate.bias.PositionBias` come back
    as they were.

    Loading runs no code from the file. A damaged, truncated or newer one is a `ModelFileError`.
    """
    try:
        content = read_saved(path)
        if kind := _native.stored_kind(content):
            module, name = _STORED[kind]
            return getattr(import_module(module, __package__), name)._from_bytes(content)
        fit, calibrator = _read(content, checked=True)
        if calibrator is not None:
            calibrator._fit = fit
            return calibrator
        if (model := fit.model()) is None:
            raise ModelFileError("the file holds no fitted model")
    except ModuleNotFoundError as error:
        raise ModelFileError(f"{path}: the file holds a network, and {error}") from error
    # A state without a model or settings is solved here, which can fail as any fit can.
    except ValueError as error:
        raise ModelFileError(f"{path}: {error}") from None
    return Model(model)


def model_of(model: object) -> Model:
    """`model` itself, or the present fit of a calibrator."""
    if isinstance(model, Calibrator):
        model = model.model_
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model or a fitted calibrator; got {model!r:.80}")
    return model
