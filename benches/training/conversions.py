"""ESMM against a model trained on clicks alone, for pCVR over all impressions."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

import truerate as tr
from benches.training.figures import Run, excess_loss, print_runs
from benches.training.towers import (
    WIDTH,
    Batch,
    Embeddings,
    hold_out,
    log_loss,
    take,
    tensors,
    tower,
    train,
)
from truerate.datasets import simulate_feature_log
from truerate.torch import ESMM, esmm_loss

#: Requests over four days, of which the first three are trained on.
SIZES = {"Few conversions": 25_000, "Many conversions": 200_000}


def contestants(
    rows: Batch, embeddings: Callable[[], nn.Module], width: int
) -> Iterator[tuple[str, Callable[[Batch], Tensor]]]:
    """Each method's logits of pCVR. All stop by the same loss: that on held-out clicks."""
    rows, held = hold_out(rows)
    clicked, held = take(rows, rows["click"] == 1), take(held, held["click"] == 1)

    def towers() -> list[nn.Module]:
        return [tower(rows["click"], width), tower(clicked["conversion"], width)]

    def on_clicks(model: nn.Module, batch: Batch) -> Tensor:
        return log_loss(model(batch), batch["conversion"])

    def on_impressions(model: ESMM, batch: Batch) -> Tensor:
        return esmm_loss(*model(batch), batch["click"], batch["conversion"])

    def on_held_out(model: ESMM) -> Tensor:
        return log_loss(model(held).cvr_logits, held["conversion"])

    def trained(model: ESMM) -> Callable[[Batch], Tensor]:
        best = train(model, on_impressions, rows, on_held_out)
        return lambda batch: best(batch).cvr_logits

    alone = nn.Sequential(embeddings(), towers()[1])
    yield "Clicks only", train(alone, on_clicks, clicked, lambda model: on_clicks(model, held))
    yield "ESMM", trained(ESMM(*towers(), shared=embeddings()))
    yield "ESMM, nothing shared", trained(ESMM(*(nn.Sequential(embeddings(), t) for t in towers())))


def run(requests: int, seed: int) -> tuple[Run, int]:
    torch.manual_seed(seed)
    log = tensors(simulate_feature_log(requests, seed=seed).samples)
    rows, test = take(log, log["day"] < 3), take(log, log["day"] == 3)
    figures, truth = {}, test["true_cvr"]
    for name, logits in contestants(rows, lambda: Embeddings(log), WIDTH):
        rates = logits(test).detach().sigmoid()
        figures[name] = {
            "Excess loss": excess_loss(truth, rates),
            "AUC": tr.auc(truth, rates),
            "PCOC": tr.pcoc(truth, rates),
        }
    return figures, int(rows["conversion"].sum())


def report(seeds: range) -> None:
    for name, requests in SIZES.items():
        runs, conversions = zip(*(run(requests, seed) for seed in seeds), strict=True)
        title = f"{name} ({sum(conversions) / len(seeds):,.0f})"
        digits = {"Excess loss": 2, "AUC": 4, "PCOC": 3}
        print_runs(title, list(runs), digits, paired=["Excess loss", "AUC"])
