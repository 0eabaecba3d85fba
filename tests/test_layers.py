"""Dependencies point one way, in the core, the bindings and the package."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE, BINDINGS = ROOT / "rust/core/src", ROOT / "rust/bindings/src"
PACKAGE = ROOT / "python/truerate"
# Each needs packages besides NumPy, so the rest must import without it.
EXTRAS = {"__main__", "cli", "page", "plot", "prometheus", "sklearn", "spark", "torch"}


def rust_uses(crate):
    """For each top-level module, the others that it uses, by name or through the root."""
    exports = re.findall(r"^pub use (\w+)::([^;]+);", (crate / "lib.rs").read_text(), re.MULTILINE)
    homes = {name: home for home, names in exports for name in re.findall(r"\w+", names)}
    uses = {}
    for path in crate.rglob("*.rs"):
        module = path.relative_to(crate).parts[0].removesuffix(".rs")
        if module not in ("lib", "tests") and path.stem != "tests":
            code = re.sub(r"//.*", "", path.read_text("utf-8"))
            paths = re.findall(r"\bcrate::(\{[^;]*\}|\w+)", code)
            names = re.findall(r"(?<!::)\b\w+", " ".join(paths))
            uses.setdefault(module, set()).update(homes.get(name, name) for name in names)
    return {module: (names & uses.keys()) - {module} for module, names in uses.items()}


def python_imports():
    """For each module, the others that it imports as it loads."""
    files = {
        path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")
    }
    modules = {parts[: -1 if parts[-1] == "__init__" else None]: parts for parts in files}
    imports = {}
    for module, parts in modules.items():
        statements = ast.parse(files[parts].read_text("utf-8")).body
        statements += [inner for s in statements if isinstance(s, ast.With) for inner in s.body]
        imports[module] = set()
        for node in (s for s in statements if isinstance(s, ast.ImportFrom) and s.level):
            base = (*parts[: -node.level], *filter(None, (node.module or "").split(".")))
            for alias in node.names:
                imports[module].add((*base, alias.name) if (*base, alias.name) in modules else base)
    # The root lists everything, and gives the others only the extension and its version.
    return {module: used - {()} for module, used in imports.items() if module}


def test_each_module_of_the_core_uses_only_those_listed_before_it():
    layers = re.findall(r"^//! \d\. .*", (CORE / "lib.rs").read_text(), re.MULTILINE)
    order, uses = re.findall(r"`(\w+)`", " ".join(layers)), rust_uses(CORE)
    assert sorted(order) == sorted(uses)
    assert {"model", "tally"} < uses["calibrators"]
    assert not [(a, b) for i, a in enumerate(order) for b in uses[a] if b not in order[:i]]


@pytest.mark.parametrize("graph", [lambda: rust_uses(BINDINGS), python_imports])
def test_nothing_depends_on_itself(graph):
    uses = graph()
    assert sum(map(len, uses.values())) > len(uses)
    TopologicalSorter(uses).prepare()


def test_only_extras_import_extras():
    imports = python_imports()
    assert ("plot",) in imports["page",]
    plain = {module: used for module, used in imports.items() if module[0] not in EXTRAS}
    assert not [(a, b) for a, used in plain.items() for b in used if b[0] in EXTRAS]
