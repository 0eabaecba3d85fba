"""The command line that the stand-alone benchmarks share."""

import argparse
from collections.abc import Sequence

from benches.job import Job
from benches.text import parse_rows


def parse(description: str | None, jobs: Sequence[Job]) -> argparse.Namespace:
    """The options, with the selected jobs as `jobs`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("job", nargs="?", default="", help="only jobs whose names contain this")
    parser.add_argument("--rows", type=parse_rows, default="10M", help="default: %(default)s")
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.jobs = [job for job in jobs if options.job.lower() in job.name.lower()]
    if not options.jobs:
        parser.error(f"no job matches; the jobs are {', '.join(job.name for job in jobs)}")
    return options
