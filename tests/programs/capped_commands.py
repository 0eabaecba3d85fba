"""Run each argument as a command that must fail, under a memory cap. Print each one's error."""

import sys

import duckdb  # noqa: F401
import pyarrow as pa

from support.capped import cap_memory
from support.command import refusal

if __name__ == "__main__":
    pa.set_cpu_count(2)
    # DuckDB and Arrow reserve many addresses, and DuckDB more for each CPU.
    cap_memory(16_000)
    for command in sys.argv[1:]:
        print(refusal(*command.split()), end="")
