"""The time that `import truerate` adds to importing NumPy, best of several fresh processes."""

import compileall
import os
import subprocess
import sys

import truerate
from benches.text import format_time, markdown, verdict

LIMIT = 0.020
PROCESSES = 10
PROGRAM = """
import time, numpy
start = time.perf_counter()
import truerate
print(time.perf_counter() - start)
"""


def main() -> None:
    # As pip does for a wheel. A checkout may have no bytecode.
    compileall.compile_dir(os.path.dirname(truerate.__file__), quiet=1)
    runs = (subprocess.check_output([sys.executable, "-c", PROGRAM]) for _ in range(PROCESSES))
    best = min(map(float, runs))
    row = [
        "import truerate",
        format_time(best),
        f"under {format_time(LIMIT)}",
        verdict(best < LIMIT),
    ]
    print(markdown(["job", "after NumPy", "target", "result"], [row]))


if __name__ == "__main__":
    main()
