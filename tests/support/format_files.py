"""The files of format version 1 that are kept, and the logs behind their directory of releases."""

import json
import pickle
from pathlib import Path

import numpy as np

import truerate as tr

from .saved import CALIBRATORS, EVALUATORS, HOUR, OTHERS, START, TWO, Kind, batch, results

FOLDER = Path(__file__).parent.parent / "data" / "format-1"
NETWORK_FOLDER = Path(__file__).parent.parent / "pytorch" / "format-1"
# Each class that wraps the bytes in its own way has a pickle.
PICKLED = {
    name: (CALIBRATORS | OTHERS)[name] for name in ("segments-forgetting", "monitor-whole-log")
}
FILES = {
    **{f"{name}.model.truerate": kind for name, kind in CALIBRATORS.items()},
    **{f"{name}.truerate": kind for name, kind in (CALIBRATORS | OTHERS).items()},
    **{f"{name}.pickle": kind for name, kind in (PICKLED | EVALUATORS).items()},
    "platt.model.pickle": CALIBRATORS["platt"],
}
COLUMNS = ("--label", "click", "--time", "time", "--segment", "media", "--json")
REFIT = ("refit", "releases", "logs", "--raw-score", "score", *COLUMNS)
MONITOR = ("monitor", "releases", "logs", "--served-score", "score", *COLUMNS)


def network_files():
    from truerate.torch import AdaCalib, NeuralCalibration

    small = {"embedding_size": 2, "hidden": (3,), "max_steps": 20}
    neural = Kind(lambda: NeuralCalibration(**small), TWO)
    return {
        "neural.truerate": neural,
        "neural.pickle": neural,
        "adacalib.truerate": Kind(lambda: AdaCalib(bins=(2, 3), **small), TWO),
    }


def write(path, kind):
    thing = kind.fitted()
    thing = thing.model_ if ".model." in path.name else thing
    found = results(thing)
    if path.suffix == ".pickle":
        path.write_bytes(pickle.dumps(thing, 5))
    else:
        thing.save(path, **{"state": True} if hasattr(thing, "get_params") else {})
    return found


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else tr.load(path)


def assert_as_recorded(thing, path):
    """It may have gained figures since."""
    recorded = json.loads((path.parent / "results.json").read_text())[path.name]
    found = results(thing)
    for name, values in recorded.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-9, atol=1e-50, err_msg=name)


HOUR_ROWS = 1000


def write_hour(number, *, has_clicks=True):
    """An hour's log, in the folder `logs`. Hours 0 to 3 are alike."""
    log = batch(0, 8 * HOUR_ROWS)
    rows = range(number, 4 * HOUR_ROWS, 4)
    lines = ["time,media,score,click"] + [
        f"{START + HOUR * number + 3 * i},{log['format'][row]},{log['score'][row]},"
        f"{int(log['click'][row] and has_clicks)}"
        for i, row in enumerate(rows)
    ]
    Path("logs").mkdir(exist_ok=True)
    Path(f"logs/{number}.csv").write_text("\n".join(lines) + "\n")
