"""A Sphinx extension that holds the reference to the package: each name is listed and described."""

import inspect
import sys
from importlib import import_module
from typing import Any

from docutils.nodes import paragraph
from sphinx.application import Sphinx
from sphinx.ext.autodoc.mock import mock
from sphinx.util.inspect import signature, stringify_signature
from sphinx.util.logging import getLogger

import truerate
from truerate.calibrator import Calibrator

LOG = getLogger(__name__)
SUBMODULES = ("auction", "bias", "datasets", "plot", "prometheus", "sklearn", "spark", "torch")


def require_docstring(app: Sphinx, domain: str, kind: str, content: Any) -> None:
    """This reads the rendered entry, since autodoc raises no event for a bare attribute."""
    heading, first = content.parent[0], next(iter(content), None)
    name = heading["fullname"]
    # Named tuples and dataclasses make up docstrings of their own.
    if not isinstance(first, paragraph) or first.astext().startswith(("Alias for", f"{name}(")):
        LOG.warning("the %s %s.%s has no docstring", kind, heading["module"], name)


def require_every_name(app: Sphinx, environment: Any) -> None:
    listed = environment.domains.python_domain.objects
    with mock(app.config.autodoc_mock_imports):
        modules = [truerate, *(import_module(f"truerate.{name}") for name in SUBMODULES)]
    for module in modules:
        names = [name for name in getattr(module, "__all__", ()) if not name.startswith("_")]
        for name in [module.__name__, *(f"{module.__name__}.{name}" for name in names)]:
            if name not in listed:
                LOG.warning("%s is on no page of the reference", name)


def skip_parameters(app: Sphinx, kind: str, name: str, *_: Any) -> bool | None:
    """A calibrator keeps each parameter as an attribute, and its class describes them."""
    document = app.env.current_document
    if kind != "class":
        return None
    owner = getattr(sys.modules[document.autodoc_module], document.autodoc_class)
    is_kept = any(name in inspect.get_annotations(base) for base in owner.__mro__)
    return (issubclass(owner, Calibrator) and is_kept) or None


def show_own_result(app: Sphinx, kind: str, name: str, function: Any, *rest: Any) -> Any:
    """Hints are hidden, but a result that has an entry of its own is worth a link."""
    result = getattr(function, "__annotations__", {}).get("return")
    result = getattr(result, "__name__", result)
    if inspect.isfunction(function) and result in truerate.__all__:
        return rest[1], f"~truerate.{result}"
    return None


def show_own_parameters(app: Sphinx, kind: str, name: str, cls: Any, *_: Any) -> Any:
    """A mocked base class, such as PyTorch's `Module`, would lend its own."""
    if kind != "class" or not hasattr(cls, "__sphinx_mock__"):
        return None
    parameters = signature(cls.__init__, bound_method=True)
    return stringify_signature(parameters, show_annotation=False), None


def find_at_the_top(app: Sphinx, environment: Any, node: Any, text: Any) -> Any:
    """A submodule's docstrings write `Model` for `truerate.Model`."""
    target = node["reftarget"]
    if not target[:1].isupper():
        return None
    return environment.domains.python_domain.resolve_xref(
        environment, node["refdoc"], app.builder, "obj", f"truerate.{target}", node, text
    )


def setup(app: Sphinx) -> None:
    app.connect("object-description-transform", require_docstring)
    app.connect("autodoc-process-signature", show_own_result)
    app.connect("autodoc-process-signature", show_own_parameters)
    app.connect("autodoc-skip-member", skip_parameters)
    app.connect("env-check-consistency", require_every_name)
    app.connect("missing-reference", find_at_the_top)
