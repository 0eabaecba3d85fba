"""Growth: the time of each job on ten times the rows. The default needs about 12 GB."""

import warnings

import truerate as tr
from benches import command, fitted
from benches.data import make_log
from benches.job import Case
from benches.jobs import KERNELS
from benches.text import format_ratio, format_rows, format_time, markdown, markdown_row, verdict
from benches.timing import best_time

FACTOR = 10
LIMIT = 13


def main() -> None:
    options = command.parse(__doc__, KERNELS)
    warnings.simplefilter("ignore", tr.UndefinedMetricWarning)
    sizes = options.rows, options.rows * FACTOR
    print(markdown(["job", *map(format_rows, sizes), "growth", "limit", "result"]))
    traits = None
    for job in sorted(options.jobs, key=lambda job: repr(job.traits)):
        if job.traits != traits:  # keep one large log at a time
            traits = job.traits
            for cache in (make_log, fitted.smooth_model, fitted.segment_model):
                cache.cache_clear()
        logs = (Case(job, rows, options.dtype, options.seed).log for rows in sizes)
        small, large = (best_time(job.ours(log).call) for log in logs)
        cells = [format_time(small), format_time(large), format_ratio(large / small), f"{LIMIT}x"]
        print(markdown_row([job.name, *cells, verdict(large <= LIMIT * small)]), flush=True)


if __name__ == "__main__":
    main()
