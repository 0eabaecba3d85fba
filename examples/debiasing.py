"""Naive calibration beside debiased, for each bias of the labels, against the simulator's truth.

Run it with `python examples/debiasing.py [--requests 2000000] [--seeds 1]`.
"""

import argparse
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import truerate as tr
from truerate import auction, bias
from truerate.datasets import simulate_auction_log

Log = Mapping[str, NDArray[Any]]
Pair = tuple[Any, Any]

NOW = np.datetime64("2024-01-15")
WINDOW = "7d"
# High enough that chance moves the last day's figures by only about 1%.
RATES = {"click_rate": 0.15, "conversion_rate": 0.25}


def where(log: Log, keep: NDArray[np.bool_]) -> Log:
    rows = np.flatnonzero(keep)
    return {name: column[rows] for name, column in log.items()}


def calibrated(train: Log, target: Log, score: str, label: Any, **options: Any) -> Any:
    calibrator = tr.SegmentCalibrator()
    calibrator.fit(train[score], label, segments={"media": train["media"]}, **options)
    return calibrator.predict(target[score], target)


def position_effects(shown: Log) -> bias.PositionBias:
    items = {"media": shown["media"], "ad": shown["ad"]}
    return bias.PositionBias().fit(shown["click"], shown["position"], items)


def without_position(shown: Log, exposure: Any) -> Pair:
    """Click rates at the top, for the ads that were shown."""
    naive = calibrated(shown, shown, "pctr", shown["click"])
    return naive, calibrated(shown, shown, "pctr", shown["click"], exposure=exposure)


def without_winning(shown: Log, candidates: Log, exposure: Any) -> Pair:
    """Click rates for all candidates. Both fits allow for position."""
    weights = bias.propensity_weights(shown["propensity"]).weights
    fit = shown, candidates, "pctr", shown["click"]
    naive = calibrated(*fit, exposure=exposure)
    return naive, calibrated(*fit, exposure=exposure, sample_weight=weights)


def last_day(clicks: Log) -> Log:
    """The last day's clicks, with their labels so far and the exposure of those."""
    times = clicks["time"], clicks["conversion_time"]
    curve = bias.DelayCurve(window=WINDOW).fit(*times, now=NOW, segments=clicks["media"])
    labels = bias.label_window(*times, now=NOW, window=WINDOW)
    exposure = curve.exposure(labels["age"], clicks["media"])
    return where({**clicks, **labels, "exposure": exposure}, labels["age"] < np.timedelta64(1, "D"))


def without_delay(recent: Log, target: Log) -> Pair:
    """Conversion rates, learned from the last day's clicks."""
    fit = recent, target, "pcvr", recent["label"]
    return calibrated(*fit), calibrated(*fit, exposure=recent["exposure"])


def study(requests: int, seed: int, **world: Any) -> dict[str, Pair]:
    """Each figure over its true value, naive and debiased."""
    log = simulate_auction_log(requests, seed=seed, **world)
    shown, candidates = where(log, log["position"] > 0), where(log, log["day"] == 13)
    clicks = where(shown, shown["click"] == 1)
    effects, recent = position_effects(shown), last_day(clicks)
    exposure = effects.exposure(shown["position"])

    table, truth = effects.positions_, shown["true_exposure"].min()
    rates = table["clicks"] / table["rows"]
    true_pcoc = recent["pcvr"].sum() / recent["true_cvr"].sum()
    measured = [
        tr.pcoc(recent["label"], recent["pcvr"], exposure=e) for e in (None, recent["exposure"])
    ]

    def against(pair: Pair, true_rates: Any) -> Pair:
        return tuple(tr.pcoc(true_rates, rates) for rates in pair)

    # A bid on a conversion multiplies the two rates, and so their errors.
    pctr, pcvr = without_position(shown, exposure), without_delay(recent, shown)
    products = (pctr[0] * pcvr[0], pctr[1] * pcvr[1])
    return {
        "effect of the last position": (
            rates[-1] / rates[0] / truth,
            table["exposure"][-1] / truth,
        ),
        "PCOC of the last 24 hours": (measured[0] / true_pcoc, measured[1] / true_pcoc),
        "pCTR, for position": against(pctr, shown["true_ctr"]),
        "pCTR, for winning": against(
            without_winning(shown, candidates, exposure), candidates["true_ctr"]
        ),
        "pCVR, for delay": against(without_delay(recent, clicks), clicks["true_cvr"]),
        "pCTR x pCVR": against(products, shown["true_ctr"] * shown["true_cvr"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2_000_000)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    studies = [study(options.requests, seed, **RATES) for seed in range(options.seeds)]

    def span(figure: str, side: int) -> str:
        values = [found[figure][side] for found in studies]
        return " to ".join(dict.fromkeys(f"{end(values):.3f}" for end in (min, max)))

    print("Each figure over its true value; 1 is right.\n")
    sides = {
        name: [span(f, side) for f in studies[0]] for side, name in enumerate(["naive", "debiased"])
    }
    print(tr.Table({"figure": list(studies[0]), **sides}))
    excess = auction.ecpm(20, 1.1 * 0.05, 1.1 * 0.1) / auction.ecpm(20, 0.05, 0.1) - 1
    print(f"\nErrors multiply: two rates that are each 10% too high bid {excess:.0%} too much.")


if __name__ == "__main__":
    main()
