"""Each command as a whole process, beside a Polars program that only reads the same file.

For `apply` that program also writes the file again. It does none of a command's own work, so it is
a yardstick and not a rival.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.command_line import run
from benches.text import format_rows, format_time, markdown, parse_rows

WRITER = """
import sys, polars as pl
from truerate.datasets import simulate_ad_log
log = simulate_ad_log(int(sys.argv[2]), days=1, seed=7).to_polars()
log = log.select("time", "click", "pctr", "media", "format", new=pl.col("pctr") ** 1.05)
getattr(log, "write_" + sys.argv[1].rsplit(".")[-1])(sys.argv[1])
"""
FLOOR = """
import sys, polars as pl
kind = sys.argv[1].rsplit(".")[-1]
log = getattr(pl, "read_" + kind)(sys.argv[1], columns=["click", "pctr", "media", "format"])
"""
COPY = """
import sys, polars as pl
kind = sys.argv[1].rsplit(".")[-1]
getattr(getattr(pl, "read_" + kind)(sys.argv[1]), "write_" + kind)(sys.argv[2])
"""
FIELDS = ["--label", "click", "--segment", "media", "--segment", "format"]
TIMED = [*FIELDS, "--time", "time"]


def measure(folder: Path, rows: int, kind: str) -> dict[str, float]:
    log, copy = folder / f"log.{kind}", folder / f"copy.{kind}"
    model, models = folder / "model", folder / "models"
    run("-c", WRITER, log, rows)
    commands = {
        "report": [log, *FIELDS, "--score", "pctr"],
        "compare": [log, "--label", "click", "--score", "pctr", "--score", "new"],
        "fit": [log, *FIELDS, "--score", "pctr", "-o", model],
        "apply": [model, log, "--score", "pctr", "-o", copy],
        "inspect": [model],
        "monitor": [models, log, *TIMED, "--served-score", "pctr"],
        "refit": [models, log, *TIMED, "--raw-score", "pctr", "--force"],
        "versions": [models],
    }
    programs = {"Polars reads": ["-c", FLOOR, log], "Polars copies": ["-c", COPY, log, copy]}
    programs |= {name: ["-m", "truerate", name, *rest] for name, rest in commands.items()}
    best = dict.fromkeys(programs, float("inf"))
    for _ in range(3 if rows < 1_000_000 else 1):
        shutil.rmtree(models, ignore_errors=True)
        for name, arguments in programs.items():
            copy.unlink(missing_ok=True)
            # Status 3 is an alert, which these raw scores deserve.
            best[name] = min(best[name], run(*arguments, statuses=(0, 3))[0])
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="300,100k,10M", help="default: %(default)s")
    sizes = [parse_rows(text) for text in parser.parse_args().rows.split(",")]
    columns = {}
    for kind in ("parquet", "csv"):
        for rows in sizes:
            with TemporaryDirectory() as folder:
                columns[f"{format_rows(rows)}, {kind}"] = measure(Path(folder), rows, kind)
    names = next(iter(columns.values()))
    table = [[name, *(format_time(times[name]) for times in columns.values())] for name in names]
    print(markdown(["program", *columns], table))


if __name__ == "__main__":
    main()
