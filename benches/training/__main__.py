"""Train small networks with and without each piece of truerate.torch, and print the tables.

The study on Expedia's log needs TRUERATE_DATA to name its folder.
"""

import argparse
import os
from pathlib import Path

import torch

from benches.training import conversions, expedia, online, positions

#: The studies were designed on seed 0.
FIRST_REPORTED_SEED = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["esmm", "pal", "online", "expedia"])
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--plot", type=Path, help="for online: an image of the hours to write")
    options = parser.parse_args()
    torch.set_num_threads(1)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if options.study == "esmm":
        conversions.report(seeds)
    elif options.study == "pal":
        positions.report(seeds)
    elif options.study == "online":
        online.report(seeds, options.plot)
    elif folder := os.environ.get("TRUERATE_DATA"):
        expedia.report(seeds, Path(folder))
    else:
        parser.error("set TRUERATE_DATA to the folder that holds expedia.parquet")


if __name__ == "__main__":
    main()
