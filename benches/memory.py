"""Peak memory per row beyond inputs and output, each case in a fresh process. Linux only."""

import ctypes
import gc
import multiprocessing
import os
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benches import command
from benches.data import Log, Recipe, Traits
from benches.job import Job
from benches.jobs import KERNELS
from benches.text import markdown, markdown_row, verdict

JOBS = {job.name: job for job in KERNELS}

CLICK_BYTES = 4
WORST_BYTES = 24
#: These jobs, by prefix, must not grow with the rows.
BOUNDED = ("ece", "reliability", "pcoc", "log_loss", "normalized_entropy", "brier", "Streaming")
#: Bytes per added row that still count as no growth: the resident size is only so exact.
NOISE_BYTES = 0.25

#: Cases beyond those of the speed benchmarks, in float64 as well.
HARDEST = Traits(base_rate=0.5, weighted=True)
WORST_CASES = {
    "auc": [HARDEST, replace(HARDEST, label="soft")],
    "gauc": [
        HARDEST,
        replace(HARDEST, label="soft"),
        replace(HARDEST, label="soft", string_keys=True),
    ],
    "Isotonic.fit": [HARDEST, replace(HARDEST, label="soft"), replace(HARDEST, label="real")],
    "ece_quantile": [replace(HARDEST, label="soft")],
}

#: Freed memory goes back to the system at once, so that a call cannot reuse it unseen.
ALLOCATORS = {"MALLOC_MMAP_THRESHOLD_": "65536", "ARROW_DEFAULT_MEMORY_POOL": "system"}


def _status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def measuring_peak() -> Callable[[], int]:
    """A function that gives the most memory that has been added since this call."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status_bytes("VmRSS")
    return lambda: _status_bytes("VmHWM") - before


def _output_bytes(result: Any) -> int:
    if isinstance(result, Mapping):
        return sum(map(_output_bytes, result.values()))
    return result.nbytes if isinstance(result, np.ndarray) else 0


def _peak_bytes(name: str, recipe: Recipe) -> int:
    adapter = JOBS[name].ours
    if "predict" not in name:  # loads the code; a predict job does so by fitting
        adapter(Log(replace(recipe, rows=1000))).call()
    log = Log(recipe)
    run = adapter(log)
    peak = measuring_peak()
    result = run.call()
    return max(peak() - _output_bytes(result), 0)


def peak_bytes(name: str, recipe: Recipe) -> int:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_peak_bytes, name, recipe).result()


def _recipes(job: Job, usual: Recipe) -> Iterator[Recipe]:
    yield usual
    if job.name in WORST_CASES:
        for traits in (job.traits, *WORST_CASES[job.name]):
            if (recipe := replace(usual, dtype="float64", traits=traits)) != usual:
                yield recipe


def _describe(recipe: Recipe) -> str:
    traits = recipe.traits
    words = [
        recipe.dtype,
        f"{traits.base_rate:.0%} positives",
        traits.weighted and "weighted",
        traits.label != "int8" and f"{traits.label} labels",
        traits.string_keys and "string groups",
    ]
    return ", ".join(word for word in words if word)


def _judge(name: str, recipe: Recipe, peak: int) -> tuple[str, str]:
    """The target and the verdict, both empty for a job that has no target."""
    if name.startswith(BOUNDED):
        fewer = replace(recipe, rows=recipe.rows // 2)
        slope = (peak - peak_bytes(name, fewer)) / (recipe.rows - fewer.rows)
        return f"no growth (is {slope:.2f} per added row)", verdict(slope <= NOISE_BYTES)
    if name == "auc_by_group" or not name.startswith(("auc", "gauc", "Isotonic.fit")):
        return "", ""
    click_like = recipe.traits == Traits() and recipe.dtype == "float32" and name != "gauc"
    limit = CLICK_BYTES if click_like else WORST_BYTES
    return f"at most {limit}", verdict(peak <= limit * recipe.rows)


def main() -> None:
    options = command.parse(__doc__, KERNELS)
    os.environ.update(ALLOCATORS)
    print(markdown(["job", "data", "peak MB", "bytes per row", "target", "result"]))
    for job in options.jobs:
        for recipe in _recipes(job, Recipe(options.rows, options.dtype, options.seed, job.traits)):
            peak = peak_bytes(job.name, recipe)
            sizes = f"{peak / 1e6:.1f}", f"{peak / recipe.rows:.2f}"
            cells = [job.name, _describe(recipe), *sizes, *_judge(job.name, recipe, peak)]
            print(markdown_row(cells), flush=True)


if __name__ == "__main__":
    main()
