"""Installs the package in empty environments outside the checkout, and runs the README's example.

The wheel and the sdist are those in dist/. The git URL is this clone's last commit.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from support.pages import python_blocks

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ("wheel", "sdist", "git")
# Builds share their dependencies through one target folder, and nothing else with the checkout.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
    "CARGO_TARGET_DIR": str(ROOT / "target" / "install-check"),
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


def run(*command, folder):
    finished = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{finished.stdout}{finished.stderr}")
    return finished.stdout


def requirement(source):
    if source == "git":
        return f"git+{ROOT.as_uri()}"
    (path,) = (ROOT / "dist").glob("*.whl" if source == "wheel" else "*.tar.gz")
    return path


def numbers(version):
    return [int(number) for number in re.findall(r"\d+", version)]


class Environment:
    def __init__(self, python, folder):
        run(python, "-m", "venv", "empty", folder=folder)
        self.folder = folder
        self.executable = Path(folder, "empty", "Scripts" if os.name == "nt" else "bin", "python")

    def python(self, *arguments):
        return run(self.executable, *arguments, folder=self.folder)

    def pip(self, *arguments):
        return self.python("-m", "pip", *arguments)

    def packages(self):
        return {
            row["name"]: row["version"] for row in json.loads(self.pip("list", "--format=json"))
        }

    def oldest_numpy(self):
        """The oldest that we declare, among those with a wheel for this Python."""
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        (declared,) = project["dependencies"]
        listing = self.pip("index", "versions", "--only-binary=:all:", "numpy")
        versions = re.search(r"Available versions: (.*)", listing)[1].split(", ")
        return min((v for v in versions if numbers(v) >= numbers(declared)), key=numbers)


def check(python, source):
    if source != "wheel":
        # Cargo goes by file times, and would take the last source's build for this one's.
        run("cargo", "clean", "--release", "-p", "truerate", "-p", "truerate-python", folder=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        environment = Environment(python, folder)
        before = environment.packages()
        environment.pip("install", "--no-cache-dir", requirement(source))
        if (added := environment.packages().keys() - before.keys()) != {"numpy", "truerate"}:
            sys.exit(f"installing from the {source} added {sorted(added)}")
        for numpy in ("numpy", f"numpy=={environment.oldest_numpy()}"):
            environment.pip("install", numpy)
            environment.python("-W", "error", "-c", python_blocks(ROOT / "README.md")[0])
            versions = environment.python("--version").strip(), environment.packages()["numpy"]
            print("{}: the example ran on {} with NumPy {}".format(source, *versions), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", nargs="+", default=[sys.executable], help="interpreters")
    parser.add_argument("--source", nargs="+", default=SOURCES, choices=SOURCES)
    options = parser.parse_args()
    for python in options.python:
        for source in options.source:
            check(python, source)


if __name__ == "__main__":
    main()
