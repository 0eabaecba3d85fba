"""Pickle every callable's results to the given path."""

import pickle
import sys
from pathlib import Path

import numpy as np

from support.compare import figures
from support.logs import click_log
from support.subjects import UNORDERED

# The odd sizes leave a remainder after the last whole vector.
LOGS = [
    click_log(rows, dtype=dtype, weighted=weighted)
    for rows in (67, 100_003)
    for dtype in (np.float32, np.float64)
    for weighted in (False, True)
]

if __name__ == "__main__":
    results = {subject.name: [figures(subject(log)) for log in LOGS] for subject in UNORDERED}
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))
