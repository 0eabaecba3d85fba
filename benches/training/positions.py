"""PAL against position as a feature and against ignoring it, for the rate without position."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

import truerate as tr
from benches.training.figures import Run, excess_loss, interval, print_runs
from benches.training.towers import (
    WIDTH,
    Batch,
    Embeddings,
    Loss,
    hold_out,
    log_loss,
    take,
    tensors,
    tower,
    train,
)
from truerate.datasets import simulate_feature_log
from truerate.torch import PAL, inverse_propensity_loss

REQUESTS, SLOTS = 150_000, 4


class PositionAsFeature(nn.Module):
    """The position, one-hot, beside the other inputs. It is served with a made-up one."""

    def __init__(self, inputs: nn.Module, layers: nn.Module, positions: int) -> None:
        super().__init__()
        self.inputs, self.layers, self.positions = inputs, layers, positions

    def forward(self, batch: Batch, position: Tensor) -> Tensor:
        place = nn.functional.one_hot(position - 1, self.positions)
        return self.layers(torch.cat([self.inputs(batch), place], 1))


def fitted_models(
    rows: Batch, inputs: Callable[[], nn.Module], width: int, positions: int
) -> dict[str, nn.Module]:
    """Each stops by its own loss on held-out rows."""
    rows, held = hold_out(rows)

    def fit(model: nn.Module, loss: Loss) -> nn.Module:
        return train(model, loss, rows, lambda model: loss(model, held))

    def plain() -> nn.Module:
        return nn.Sequential(inputs(), tower(rows["click"], width))

    def placed(model: nn.Module, batch: Batch) -> Tensor:
        return log_loss(model(batch, position=batch["position"]), batch["click"])

    def weighted(model: nn.Module, batch: Batch) -> Tensor:
        return inverse_propensity_loss(model(batch), batch["click"], batch["true_seen"])

    as_feature = PositionAsFeature(inputs(), tower(rows["click"], width + positions), positions)
    models = {
        "feature": fit(as_feature, placed),
        "ignored": fit(plain(), lambda model, batch: log_loss(model(batch), batch["click"])),
        "PAL": fit(PAL(plain(), positions), placed),
    }
    return models | ({"propensity": fit(plain(), weighted)} if "true_seen" in rows else {})


def run(shuffled_share: float, seed: int) -> tuple[Run, Tensor]:
    torch.manual_seed(seed)
    log = tensors(
        simulate_feature_log(
            REQUESTS, slots=SLOTS, shuffled_share=shuffled_share, seed=seed
        ).samples
    )
    rows, test = take(log, log["day"] < 3), take(log, log["day"] == 3)
    models = fitted_models(rows, lambda: Embeddings(log), WIDTH, SLOTS)
    top, truth = torch.ones_like(test["position"]), test["true_ctr"]
    with torch.no_grad():
        served = {
            "A feature, served as 1": models["feature"](test, top).sigmoid(),
            "A feature, served as 2": models["feature"](test, 2 * top).sigmoid(),
            "Ignored": models["ignored"](test).sigmoid(),
            "PAL": models["PAL"](test).sigmoid(),
            "Inverse propensity, given the true ones": models["propensity"](test).sigmoid(),
        }
    figures = {
        name: {
            "Excess loss": excess_loss(truth, rates),
            "GAUC": tr.gauc(truth, rates, test["request_id"]),
            "PCOC": tr.pcoc(truth, rates),
        }
        for name, rates in served.items()
    }
    return figures, torch.stack([models["PAL"].seen, log["true_seen"][:SLOTS]])


def report(seeds: range) -> None:
    _report("In a ranker's order", [run(0, seed) for seed in seeds])
    _report("In random order", [run(1, seed) for seed in seeds])


def _report(order: str, results: list[tuple[Run, Tensor]]) -> None:
    runs, seen = zip(*results, strict=True)
    digits = {"Excess loss": 2, "GAUC": 4, "PCOC": 3}
    print_runs(f"{order}, position is", list(runs), digits, paired=["Excess loss", "GAUC"])
    found, true = np.array([pair.numpy() for pair in seen]).transpose(1, 2, 0)
    for position in range(1, SLOTS):
        estimate = interval(found[position], 3)
        print(f"PAL sees position {position + 1} at {estimate}; truly {true[position, 0]:.3f}")
