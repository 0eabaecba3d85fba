"""Installs an sdist for a free-threaded Python, and runs pytest there with any further arguments.

Usage: free_threaded PYTHON SDIST [ARGUMENT...]. Packages without a wheel for it are left out.
"""

import os
import subprocess
import sys
import tomllib

from .install_check import ENVIRONMENT, ROOT, Environment, run

FOLDER = ROOT / "target" / "free-threaded"
MAY_BE_ABSENT = ("duckdb", "polars")


def main():
    python, sdist, *arguments = sys.argv[1:]
    has_no_gil = "import sys; print(not getattr(sys, '_is_gil_enabled', lambda: True)())"
    if run(python, "-c", has_no_gil, folder=None).strip() != "True":
        sys.exit(f"{python} is not a free-threaded Python")
    FOLDER.mkdir(parents=True, exist_ok=True)
    # A build for one interpreter would undo that for the other.
    ENVIRONMENT["CARGO_TARGET_DIR"] = str(FOLDER / "build")
    environment = Environment(os.path.abspath(python) if os.sep in python else python, FOLDER)

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = [name for extra in ("cli", "test") for name in project["optional-dependencies"][extra]]
    install = ("install", "--quiet", "--no-compile", "--only-binary=:all:")
    environment.pip(*install, *(name for name in wanted if not name.startswith(MAY_BE_ABSENT)))
    for name in (name for name in wanted if name.startswith(MAY_BE_ABSENT)):
        try:
            environment.pip(*install, name)
        except SystemExit:
            print(f"{name} cannot be installed, so the tests that need it are left out", flush=True)

    if (FOLDER / "build").exists():
        # Cargo goes by file times, and would take the last sdist's build for this one's.
        run("cargo", "clean", "--release", "-p", "truerate", "-p", "truerate-python", folder=ROOT)
    afresh = ("--no-cache-dir", "--no-deps", "--force-reinstall")
    environment.pip("install", *afresh, os.path.abspath(sdist))
    pytest = [environment.executable, "-m", "pytest", *arguments]
    sys.exit(subprocess.run(pytest, cwd=ROOT, env=ENVIRONMENT).returncode)


if __name__ == "__main__":
    main()
