"""ESMM and PAL on a sample of Expedia's hotel searches, where the truth is unknown.

A seed is a split of the same searches, so the intervals show the noise of splitting and of
training, and not that of the sample.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

import truerate as tr
from benches.training.conversions import contestants
from benches.training.figures import Run, interval, print_runs
from benches.training.positions import fitted_models
from benches.training.towers import Batch, take

TEST_SHARE = 0.3
WIDTH = 16
DIGITS = {"Normalised entropy": 4, "AUC": 3, "PCOC": 2}


class Projection(nn.Linear):
    """The features are numbers, so a linear layer stands in for the embeddings."""

    def forward(self, batch: Batch) -> Tensor:
        return super().forward(batch["features"])


def read(folder: Path) -> Batch:
    log = pd.read_parquet(folder / "expedia.parquet")
    features = log.filter(regex="_x")
    real = {"features": features / features.std(), **log[["click", "conversion"]]}
    whole = {"search": log["session_id"], "position": log["position"]}
    batch = {name: torch.tensor(values.to_numpy(np.float32)) for name, values in real.items()}
    return batch | {name: torch.tensor(values.to_numpy(np.int64)) for name, values in whole.items()}


def judge(labels: Tensor, logits: Tensor) -> dict[str, float]:
    rates = logits.detach().sigmoid()
    metrics = tr.normalized_entropy, tr.auc, tr.pcoc
    return {name: metric(labels, rates) for name, metric in zip(DIGITS, metrics, strict=True)}


def run(log: Batch, seed: int) -> tuple[Run, Run, list[float]]:
    torch.manual_seed(seed)
    is_test = (torch.rand(int(log["search"].max()) + 1) < TEST_SHARE)[log["search"]]
    rows, test = take(log, ~is_test), take(log, is_test)
    clicked = take(test, test["click"] == 1)

    def inputs() -> nn.Module:
        return Projection(log["features"].shape[1], WIDTH)

    conversions = {
        name: judge(clicked["conversion"], logits(clicked))
        for name, logits in contestants(rows, inputs, WIDTH)
    }
    models = fitted_models(rows, inputs, WIDTH, int(log["position"].max()))
    clicks = {
        "Ignored": judge(test["click"], models["ignored"](test)),
        "A feature": judge(test["click"], models["feature"](test, test["position"])),
        "PAL": judge(test["click"], models["PAL"](test, position=test["position"])),
    }
    return conversions, clicks, models["PAL"].seen.tolist()


def report(seeds: range, folder: Path) -> None:
    log = read(folder)
    conversions, clicks, seen = zip(*(run(log, seed) for seed in seeds), strict=True)
    paired = ["Normalised entropy", "AUC"]
    print_runs("Bookings among clicks", list(conversions), DIGITS, paired)
    print_runs("Clicks, where position is", list(clicks), DIGITS, paired)
    for first, last in [(2, 10), (11, 20), (21, 34)]:
        means = np.array(seen)[:, first - 1 : last].mean(1)
        print(f"PAL sees positions {first} to {last} at {interval(means, 2)}")
