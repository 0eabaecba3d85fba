"""How often intervals hold the truth, and how often tests fire for nothing, in simulated logs.

Run it as `python -m benches.coverage`. The tests run the same worlds on fewer logs.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import truerate as tr

Log = dict[str, Any]

SEGMENTS = 100
OVERPREDICTION = 1.2
FEW_POSITIVES = 5
MANY_POSITIVES = 50
# The truth is taken from a log this many times as large as the others.
POPULATION = 200


@dataclass(frozen=True)
class World:
    """Users with uneven traffic, most of it in a segment of their own. Segments have Zipf sizes."""

    users: int = 1000
    rows_per_user: int = 10
    base_rate: float = 0.04
    #: The variance of a factor on each user's rate, which no score knows. It clusters the rows.
    user_variance: float = 0
    weighted: bool = False
    log_negative_rate: float | None = None

    def draw(self, rng: np.random.Generator) -> Log:
        """`true` is the rate given what a model can know. `old` and `new` are equally good."""
        sizes = rng.geometric(1 / self.rows_per_user, self.users)
        user = np.repeat(np.arange(self.users), sizes)
        rows, is_clustered = len(user), self.user_variance > 0

        def shared(draw: Any) -> Any:
            """A draw for each user if rows are clustered, and otherwise for each row."""
            return draw(self.users)[user] if is_clustered else draw(rows)

        def noise(spread: float) -> Any:
            both = shared(rng.standard_normal) + rng.standard_normal(rows)
            return np.exp(spread * both - spread**2)

        def segments(count: int) -> Any:
            return ((SEGMENTS + 1.0) ** rng.random(count)).astype(np.int64)

        true = np.minimum(self.base_rate * noise(0.5), 0.25)
        rate, variance = true, self.user_variance
        if is_clustered:
            rate = true * rng.gamma(1 / variance, variance, self.users)[user]
        log = {
            "user": user,
            "segment": np.where(rng.random(rows) < 0.8, shared(segments), segments(rows)),
            "arm": shared(rng.random) < 0.5,
            "click": rng.random(rows) < rate,
            "weight": rng.lognormal(0, 0.6, rows) if self.weighted else np.ones(rows),
            "true": true,
            "high": OVERPREDICTION * true,
            "old": np.minimum(true * noise(0.2), 1),
            "new": np.minimum(true * noise(0.2), 1),
        }
        is_kept = log["click"] | (rng.random(rows) < (self.log_negative_rate or 1))
        return {name: column[is_kept] for name, column in log.items()}

    @property
    def options(self) -> dict[str, Any]:
        return {
            "label": "click",
            "weight": "weight" if self.weighted else None,
            "group": "user" if self.user_variance else None,
            "log_negative_rate": self.log_negative_rate,
        }


WORLDS = {
    "independent": World(),
    "weighted": World(weighted=True),
    "sampled negatives": World(log_negative_rate=0.05),
    "clustered": World(user_variance=1),
    "clustered, weighted": World(user_variance=1, weighted=True),
    "100 heavy users": World(users=100, rows_per_user=100, user_variance=0.5),
}


def _holds(figures: Any, name: str, truth: Any) -> Any:
    return (figures[f"{name}_low"] <= truth) & (truth <= figures[f"{name}_high"])


def coverage(world: World, logs: int, seed: int = 0) -> dict[str, float]:
    """The share of 95% intervals of each kind that hold the truth."""
    rng, held = np.random.default_rng([seed, 0]), defaultdict(list)
    population = replace(world, users=world.users * POPULATION).draw(rng)
    truth = tr.evaluate(population, score="high", **world.options).overall
    for _ in range(logs):
        report = tr.evaluate(world.draw(rng), score="high", segments="segment", **world.options)
        for name in ("pcoc", "auc", "gauc"):
            if name in truth:
                held[name].append(_holds(report.overall, name, truth[name]))
        bins, segments = report.reliability, report.segments
        held["bin"].extend(_holds(bins, "observed", bins["predicted"] / OVERPREDICTION))
        expected = segments["rows"] * segments["predicted"] / OVERPREDICTION
        is_held = _holds(segments, "pcoc", OVERPREDICTION)
        held["small segment"].extend(is_held[expected < FEW_POSITIVES])
        held["middling segment"].extend(
            is_held[(expected >= FEW_POSITIVES) & (expected < MANY_POSITIVES)]
        )
        held["large segment"].extend(is_held[expected >= MANY_POSITIVES])
    return {name: float(np.mean(outcomes)) for name, outcomes in held.items() if outcomes}


def false_alarms(world: World, logs: int, seed: int = 0) -> dict[str, float]:
    """The share of logs in which each test fires at 5%, where there is nothing to find."""
    rng, fired = np.random.default_rng([seed, 1]), defaultdict(list)
    for _ in range(logs):
        log = world.draw(rng)
        report = tr.evaluate(log, score="true", segments="segment", **world.options)
        fired["any segment"].append(report.segments["p_value"].min() < 0.05)
        for row in tr.compare(log, scores=["old", "new"], **world.options).differences.to_rows():
            fired[f"compare {row['figure']}"].append(row["p_value"] < 0.05)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tr.ExperimentWarning)
            test = tr.ab_test(log, arm="arm", segments="segment", **world.options)
        fired["ab_test lift"].append(test.lifts["p_value"][0] < 0.05)
        fired["ab_test adjusted lift"].append(not _holds(test.lifts, "adjusted_lift", 0)[0])
        fired["ab_test sample ratio"].append(test.sample_ratio_p_value < 0.05)
    return {name: float(np.mean(outcomes)) for name, outcomes in fired.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=1000, help="how many to draw in each world")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for measure in (coverage, false_alarms):
        found = [measure(world, arguments.logs, arguments.seed) for world in WORLDS.values()]
        title = measure.__name__.replace("_", " ")
        print(f"| {title} | {' | '.join(WORLDS)} |\n|---|{'--:|' * len(WORLDS)}")
        for name in dict.fromkeys(name for shares in reversed(found) for name in shares):
            cells = (f"{shares[name]:.1%}" if name in shares else "" for shares in found)
            print(f"| {name} | {' | '.join(cells)} |")
        print(flush=True)


if __name__ == "__main__":
    main()
