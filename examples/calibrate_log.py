"""Calibrate a log of your own: fit on its first half, and judge on its second.

The log is a CSV file with one row for each impression, oldest first.
"""

import argparse
import sys
from pathlib import Path

from csv_log import read_log
from job import Columns, run, take


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="separated by commas, semicolons, tabs or bars")
    parser.add_argument("--label", required=True, help="the column of outcomes, 0 or 1")
    parser.add_argument("--score", required=True, help="the column of predicted rates")
    parser.add_argument(
        "--segments", nargs="+", default=[], metavar="COLUMN", help="the fields to calibrate by"
    )
    parser.add_argument("--group", help="the column to compute GAUC within, such as the user")
    parser.add_argument("--encoding", default="utf-8-sig", help="the file's, if it is not UTF-8")
    return parser.parse_args()


def calibrate(path: Path, columns: Columns, encoding: str) -> None:
    log = read_log(
        path,
        rates=[columns.label, columns.score],
        keys=[*columns.segments, *([columns.group] if columns.group else [])],
        encoding=encoding,
    )
    rows = len(log[columns.label])
    if rows < 2:
        raise ValueError(f"it takes two rows to fit and then judge, and there are {rows}")
    half = rows // 2
    print(f"Read {rows:,} rows. The earlier rows are the first {half:,}.")
    run(take(log, slice(half)), take(log, slice(half, None)), columns)


def main() -> None:
    arguments = parse_arguments()
    columns = Columns(arguments.label, arguments.score, arguments.segments, arguments.group)
    # A key may hold letters that the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")
    try:
        calibrate(arguments.path, columns, arguments.encoding)
    except OSError as error:
        sys.exit(f"{arguments.path}: {error.strerror}")
    except (ValueError, LookupError) as error:
        sys.exit(f"{arguments.path}: {error}")


if __name__ == "__main__":
    main()
