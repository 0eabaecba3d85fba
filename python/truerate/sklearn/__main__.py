"""Run a script with scikit-learn patched."""

import argparse
import sys
from pathlib import Path
from types import ModuleType

from . import patch


def _run_as_main(script: Path) -> None:
    """Unlike `runpy`, this leaves the script as `__main__`, for threads that outlive its body."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(script)
    exec(compile(script.read_bytes(), script, "exec"), vars(module))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m truerate.sklearn", description=__doc__)
    parser.add_argument("script", help="the Python file to run")
    parser.add_argument("arguments", nargs="*", help="passed on to the script")
    # Only the first word is ours, so that the script gets even `--` and `--help` as they are.
    script = Path(parser.parse_args(sys.argv[1:2]).script)
    if not script.is_file():
        parser.error(f"there is no file {str(script)!r}")
    del sys.argv[0]
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    patch()
    _run_as_main(script.absolute())


if __name__ == "__main__":
    main()
