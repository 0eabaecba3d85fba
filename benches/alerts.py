"""A monitor's false alarms and power, on 2,000 Zipf segments and five million impressions a day.

Run it with `python -m benches.alerts [--days 1000] [--trials 20]`.
"""

import argparse
import copy
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

import truerate as tr
from benches.traffic import Traffic

LARGEST = 20
# Each world's traffic, and how many tolerances its PCOC is above 1.
WORLDS: dict[str, tuple[dict[str, Any], float]] = {
    "steady": ({}, 0),
    "each segment wobbles by 20%": ({"wobble": 0.2}, 0),
    "all wobble together by 20%": ({"wobble": 0.2, "shared": True}, 0),
    "steady, at the edge of the tolerance": ({}, 1),
}


def false_alarms(world: str, tolerance: float, days: int, seed: int) -> float:
    options, edge = WORLDS[world]
    traffic = Traffic(seed=seed, **options)
    return (
        len(traffic.feed(tr.Monitor(tolerance=tolerance), 24 * days, 1 / (1 + edge * tolerance)))
        / days
    )


def hours_to_catch(fields: int, tolerance: float, warm_up: int, seed: int) -> list[float]:
    """For each of the largest segments, how long its own alert takes after a fall to 0.7."""
    traffic, settled, hours = Traffic(fields=fields, seed=seed), tr.Monitor(tolerance=tolerance), []
    traffic.feed(settled, warm_up)
    for segment in range(LARGEST):
        monitor, traffic.hour = copy.deepcopy(settled), warm_up
        factor = np.where(np.arange(len(traffic.scores)) == segment, 0.7, 1)
        wanted = (traffic.key(segment), "over")
        alerts = (traffic.feed(monitor, 1, factor) for _ in range(48))
        caught = (any((a.segment, a.direction) == wanted for a in some) for some in alerts)
        hours.append(next((hour for hour, found in enumerate(caught, 1) if found), np.inf))
    return hours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=1000)
    parser.add_argument("--trials", type=int, default=20, help="for each of the largest segments")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        cases = [(w, t) for w in WORLDS for t in (0.0, 0.1) if t or not WORLDS[w][1]]
        jobs = [pool.submit(false_alarms, *case, options.days, options.seed) for case in cases]
        print("| True rates | Tolerance | False alarms a day |\n|---|--:|--:|")
        for (world, tolerance), job in zip(cases, jobs, strict=True):
            print(f"| {world} | {tolerance:g} | {job.result():.3f} |", flush=True)

        print("\n| Fields | Tolerance | Hours seen before | Within a day | Within two |")
        print("|--:|--:|--:|--:|--:|")
        for case in [(f, t, w) for f, w in [(1, 72), (2, 72), (2, 0)] for t in (0.0, 0.1)]:
            seeds = range(options.seed, options.seed + options.trials)
            hours = np.array(
                [*pool.map(hours_to_catch, *zip(*[(*case, s) for s in seeds], strict=True))]
            )
            shares = " | ".join(f"{(hours <= limit).mean():.0%}" for limit in (24, 48))
            print(f"| {case[0]} | {case[1]:g} | {case[2]} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
