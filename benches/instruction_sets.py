"""Each job's time on the baseline and the AVX2 instruction set, over that on the widest."""

import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor

import truerate as tr
from benches import command
from benches.job import Case
from benches.jobs import KERNELS
from benches.text import format_ratio, format_time, markdown
from benches.timing import best_time

SETS = ("widest", "avx2", "baseline")


def _times(names: list[str], rows: int, dtype: str, seed: int) -> list[float]:
    warnings.simplefilter("ignore", tr.UndefinedMetricWarning)
    jobs = (job for job in KERNELS if job.name in names)
    return [best_time(job.ours(Case(job, rows, dtype, seed).log).call) for job in jobs]


def main() -> None:
    options = command.parse(__doc__, KERNELS)
    names, times = [job.name for job in options.jobs], []
    for name in SETS:
        # A process chooses its set once.
        os.environ["TRUERATE_SIMD"] = name
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            run = pool.submit(_times, names, options.rows, options.dtype, options.seed)
            times.append(run.result())
    rows = [
        [name, format_time(widest), *(format_ratio(other / widest) for other in others)]
        for name, widest, *others in zip(names, *times, strict=True)
    ]
    print(markdown(["job", *SETS], rows))


if __name__ == "__main__":
    main()
