"""Fit every calibrator on simulated worlds and real logs, and print the tables.

MCGrad joins if it is installed, the networks if PyTorch is, and the real logs if TRUERATE_DATA
names their folder.
"""

import argparse
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Memory

from benches.accuracy import real
from benches.accuracy.contestants import OURS, RIVALS, Contestant
from benches.accuracy.task import Task, paired_interval
from benches.accuracy.worlds import FIRST_REPORTED_SEED, WORLDS, World
from benches.data import Array
from benches.text import markdown, verdict

#: Where segments are biased: the least share of the best rival's excess loss to be saved.
LEAST_SAVING = 0.25
#: Where they are not: the most points by which to trail the best single curve.
MOST_LAG = 0.02

#: Sparse worlds vary most from seed to seed, and the trees take minutes on a dense one.
SEEDS = {"sparse": 5, "dense": 1}

Losses = dict[str, Array]


def contest(task: Task, rivals: list[Contestant], memory: Memory) -> Losses:
    """Each contestant's loss on each test row."""
    return {
        one.name: task.losses((memory.cache(one.predict) if one.is_cached else one.predict)(task))
        for one in (OURS, *rivals)
    }


def judge(world: World, points: dict[str, float]) -> list[str]:
    rivals = [rival.name for rival in RIVALS if world.is_biased or rival.is_single_curve]
    if not (rivals := [name for name in rivals if name in points]):
        return ["none was run", "", ""]
    best, ours = min(rivals, key=points.__getitem__), points[OURS.name]
    if world.is_biased:
        saving = 1 - ours / points[best]
        return [best, f"{saving:.0%} less", verdict(saving >= LEAST_SAVING)]
    lag = ours - points[best]
    return [best, f"{lag:+.3f} points", verdict(lag <= MOST_LAG)]


def print_table(first: str, rows: dict[str, dict[str, float]], digits: int) -> None:
    names = list(next(iter(rows.values())))
    cells = [[task, *(f"{row[name]:.{digits}f}" for name in names)] for task, row in rows.items()]
    print(markdown([first, *names], cells), end="\n\n")


def simulated(worlds: list[World], first_seed: int, run: Callable[[Task], Losses]) -> None:
    table, verdicts = {}, []
    for world in worlds:
        for density in world.densities:
            seeds = range(first_seed, first_seed + SEEDS[density])
            runs = [run(world.task(density, seed)) for seed in seeds]
            points = {name: 100 * np.mean([r[name].mean() for r in runs]) for name in runs[0]}
            table[f"{world.name}, {density}"] = points
            verdicts.append([f"{world.name}, {density}", *judge(world, points)])
    print_table("Excess log loss, in points", table, digits=3)
    print(markdown(["World", "Best rival", OURS.name, "Target"], verdicts), end="\n\n")


def on_real_logs(tasks: Iterable[Task], run: Callable[[Task], Losses]) -> None:
    table, verdicts = {}, []
    for task in tasks:
        losses = run(task)
        table[task.name] = {name: loss.mean() for name, loss in losses.items()}
        ours = losses.pop(OURS.name)
        gaps = {name: paired_interval(ours, loss) for name, loss in losses.items()}
        hardest = max(gaps, key=gaps.__getitem__)
        low, high = gaps[hardest]
        verdicts.append([task.name, hardest, f"{low:+.4f} to {high:+.4f}", verdict(low <= 0)])
    print_table("Normalised entropy", table, digits=4)
    print(markdown(["Log", "Hardest rival", "Ours less its, 95%", "Not worse"], verdicts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help='part of a world\'s name, or "real"')
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED)
    parser.add_argument("--cache", help="a folder that keeps the other libraries' predictions")
    names = [rival.name for rival in RIVALS]
    parser.add_argument("--rivals", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--density", choices=list(SEEDS), help="only the worlds of this size")
    options = parser.parse_args()
    rivals = [rival for rival in RIVALS if rival.name in options.rivals]

    def run(task: Task) -> Losses:
        return contest(task, rivals, Memory(options.cache, verbose=0))

    worlds = [world for world in WORLDS if options.only in world.name]
    if density := options.density:
        worlds = [replace(w, densities=(density,)) for w in worlds if density in w.densities]
    if worlds:
        simulated(worlds, options.first_seed, run)
    if options.only in ("", "real") and (folder := os.environ.get("TRUERATE_DATA")):
        on_real_logs(real.tasks(Path(folder)), run)


if __name__ == "__main__":
    main()
