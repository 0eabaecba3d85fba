"""What the gate makes of an hour's rows, sound and broken, at a base rate of 0.5%."""

import argparse
from collections import Counter

import numpy as np

import truerate as tr

MEDIA = 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=208_000)
    parser.add_argument("--times", type=int, default=100)
    options = parser.parse_args()
    rng, sizes = np.random.default_rng(0), 1 / np.arange(1, MEDIA + 1)
    bias = rng.lognormal(0.2, 0.3, MEDIA)

    def draw(rows: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        media = rng.choice(MEDIA, rows, p=sizes / sizes.sum())
        rate = 0.005 * rng.lognormal(-(0.7**2) / 2, 0.7, rows)
        return rate, {"media": media, "pctr": (rate * bias[media]).clip(max=1)}

    rate, day = draw(24 * options.rows)
    clicks = rng.random(len(rate)) < rate
    live = tr.SegmentCalibrator().fit(day["pctr"], clicks, segments={"media": day["media"]}).model_
    rate, log = draw(options.rows)
    worlds = {
        "sound": lambda: rate,
        "sound, with the rate wobbling by 20%": lambda: rate * rng.lognormal(-0.02, 0.2),
        "30% of clicks lost": lambda: 0.7 * rate,
        "half of clicks lost": lambda: 0.5 * rate,
        "all clicks lost": lambda: 0 * rate,
        "the fourth medium's clicks lost (4% of rows)": lambda: rate * (log["media"] != 3),
        "labels shuffled": lambda: rng.permutation(rate),
    }
    gate = tr.Gate(label="click", score="pctr")
    for name, rates in worlds.items():
        hours = (log | {"click": rng.random(options.rows) < rates()} for _ in range(options.times))
        found = Counter(gate.check(live, hour).kind for hour in hours)
        print(f"{name}: {', '.join(f'{n} {kind}' for kind, n in found.most_common())}", flush=True)


if __name__ == "__main__":
    main()
