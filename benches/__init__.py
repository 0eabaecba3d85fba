"""Benchmarks of truerate, run from the repository root.

    pytest benches                   every job against its rivals, then the ratio table
    python -m benches.accuracy       how near each calibrator comes to the truth
    python -m benches.training       what the pieces of truerate.torch achieve
    python -m benches.coverage       how often intervals hold the truth
    python -m benches.shapes         awkward inputs against random ones
    python -m benches.unrivalled     the simulators, the gate, files, pages and plots
    python -m benches.memory         peak bytes per row
    python -m benches.growth         100 million rows against 10 million
    python -m benches.instruction_sets   the baseline and AVX2 paths against the widest
    python -m benches.scale          a million segments
    python -m benches.command_line   `truerate report` against reading the file
    python -m benches.commands       every command, on three sizes of Parquet and CSV
    python -m benches.faults         publishes and refits under kills, full disks and damage
    python -m benches.bidder         the example server under load, with a release every second
    python -m benches.publishes      memory over a million publishes
    python -m benches.readers        two reader threads against one, for free-threaded Python
    python -m benches.release_gate   how often the gate holds back sound and broken rows
    python -m benches.alerts         the monitor's false alarms and power
    python -m benches.spark          truerate.spark against MLlib
    python -m benches.spark_scale    a billion rows on Spark
    python -m benches.imports        the time to import

`pytest benches` takes `--rows 300,100k,10M`, `--dtype float32,float64`, `--seed`, and
`--containers`, which also gives truerate its columns in pandas, Polars, Arrow and lists. `-k gauc`
selects the jobs whose names contain "gauc", `-k '[auc-'` the one job "auc", and `-v` adds
pytest-benchmark's own statistics. `jobs.py` lists the jobs and their targets.
"""
