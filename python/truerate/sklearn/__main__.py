"""Run a script with scikit-learn patched."""

import argparse
import runpy
import sys
from pathlib import Path

from . import patch


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m truerate.sklearn", description=__doc__)
    parser.add_argument("script", help="the Python file to run")
    parser.add_argument("arguments", nargs="*", help="passed on to the script")
    # Only the first word is ours, so that the script gets even `--` and `--help` as they are.
    script = Path(parser.parse_args(sys.argv[1:2]).script)
    if not script.exists():
        parser.error(f"there is no file {str(script)!r}")
    del sys.argv[0]
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    patch()
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
