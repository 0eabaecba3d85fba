"""Finding every public callable, and which of their arguments the contract's subjects feed."""

import dataclasses
import inspect
import pkgutil
import re
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import truerate as tr

from .logs import small_log

_PACKAGE = str(Path(tr.__file__).parent)
# The aliases of columns and frames are all `Any`.
_MAY_HOLD_ROWS = re.compile(
    r"\b(Any|_empty|Column|Frame|Segments|Times|ArrayLike|_SupportsArray|Tensor|DataFrame)\b"
)


def public_modules():
    """The package, and each module of it whose names are reached only through that module."""
    homes = {getattr(getattr(tr, name), "__module__", None) for name in tr.__all__}
    found = ["truerate"]
    for module in pkgutil.iter_modules(tr.__path__, "truerate."):
        is_private = module.name.startswith("truerate._") or module.name in homes
        origin = None if is_private else module.module_finder.find_spec(module.name).origin
        # Reading it, unlike importing it, needs no extra.
        if origin and "\n__all__ = " in Path(origin).read_text("utf-8"):
            found.append(module.name)
    return found


def _is_ours(function):
    return inspect.isfunction(function) and function.__code__.co_filename.startswith(_PACKAGE)


def _callables(module):
    """The name and function of each public function, method and constructor."""
    for name in module.__all__:
        thing = getattr(module, name)
        if not inspect.isclass(thing):
            yield name, thing
            continue
        # A record's constructor takes results, not input.
        constructor = [] if dataclasses.is_dataclass(thing) else ["__init__"]
        for method in [*constructor, *(own for own in dir(thing) if not own.startswith("_"))]:
            yield f"{name}.{method}", getattr(thing, method)


def arguments_for_rows(module):
    """Each argument that could hold a column or a frame, as "Class.method(argument)"."""
    return {
        f"{name}({parameter.name})"
        for name, given in _callables(module)
        if _is_ours(function := inspect.unwrap(getattr(given, "__func__", given)))
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls")
        and parameter.kind is not parameter.VAR_KEYWORD
        and _MAY_HOLD_ROWS.search(str(parameter.annotation))
    }


def _holds(value, columns):
    if isinstance(value, Mapping | list):
        items = value.values() if isinstance(value, Mapping) else value
        return any(_holds(item, columns) for item in items)
    return any(value is column for column in columns)


@cache
def arguments_fed(subject):
    """The arguments that get the columns of `subject`, seen by watching it run."""
    log, fed = subject.complete(small_log()), set()
    columns = [getattr(log, role) for role in subject.arguments]

    def watch(frame, event, _):
        inside, caller = (f.f_code.co_filename.startswith(_PACKAGE) for f in (frame, frame.f_back))
        if event == "call" and inside and not caller:
            given = frame.f_locals
            owner = f"{type(given['self']).__name__}." if "self" in given else ""
            names = (name for name, value in given.items() if _holds(value, columns))
            fed.update(f"{owner}{frame.f_code.co_name}({name})" for name in names)

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        subject(log)
    finally:
        sys.setprofile(before)
    return fed


def assert_covered(module, subjects, exempt):
    """Each argument for rows is fed by a subject, or matches a pattern in `exempt`: never both."""
    unfed = arguments_for_rows(module).difference(*map(arguments_fed, subjects))
    for pattern in exempt:
        matched = set(filter(re.compile(pattern).fullmatch, unfed))
        assert matched, f"nothing needs the exemption {pattern}"
        unfed -= matched
    assert not unfed, f"add these to support/more_subjects.py: {sorted(unfed)}"
