"""Plain incremental training against freezing, replay and distillation, through a drifting day.

Each hour is predicted by the model as it stood when the hour began, and is then learned from.
"""

import copy
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import truerate as tr
from benches.data import Array
from benches.text import markdown
from benches.training.figures import Run, excess_loss, interval, margin, print_runs
from benches.training.towers import (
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
from truerate.torch import Replay, distillation_loss, freeze_all_but_embeddings

#: Over four days, with one ad each, so that position plays no part. The last day is the stream.
REQUESTS = 600_000
BATCH_ROWS = 512
#: Forgetting depends on the size of the steps, so the rates are on either side of the offline one.
LEARNING_RATES = (0.001, 0.01)
FIGURES = {"Excess loss": 2, "AUC": 4, "PCOC": 3}


class Method(NamedTuple):
    freezes: bool = False
    replays: bool = False
    distils: bool = False


METHODS = {
    "Incremental": Method(),
    "Freeze": Method(freezes=True),
    "Freeze, replay": Method(freezes=True, replays=True),
    "Freeze, distil": Method(freezes=True, distils=True),
    "Freeze, replay, distil": Method(freezes=True, replays=True, distils=True),
}


def judge(model: nn.Module, rows: Batch) -> list[float]:
    truth, rates = rows["true_ctr"], model(rows).detach().sigmoid()
    return [excess_loss(truth, rates), tr.auc(truth, rates), tr.pcoc(truth, rates)]


def stream(
    offline: nn.Module, method: Method, rate: float, yesterday: Batch, hours: list[Batch]
) -> list[list[float]]:
    model = copy.deepcopy(offline)
    learning = freeze_all_but_embeddings(model) if method.freezes else model.parameters()
    optimiser = torch.optim.Adam(learning, rate, fused=True)
    replay, figures = Replay(yesterday, yesterday["hour"]), []
    for hour, rows in enumerate(hours):
        figures.append(judge(model, rows))
        count = len(rows["click"])
        for which in torch.arange(count).tensor_split(max(1, count // BATCH_ROWS)):
            batch = {name: rows[name][which] for name in ("keys", "spend", "click")}
            batch = replay.mix(batch, hour) if method.replays else batch
            if method.distils:
                loss = distillation_loss(model(batch), batch["click"], offline(batch))
            else:
                loss = log_loss(model(batch), batch["click"])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return figures


def run(seed: int) -> Array:
    """Figures by learning rate, method (the offline model first), hour and kind."""
    torch.manual_seed(seed)
    log = tensors(simulate_feature_log(REQUESTS, slots=1, click_rate=0.05, seed=seed).samples)
    rows, held = hold_out(take(log, log["day"] < 3))

    def loss(model: nn.Module, batch: Batch) -> torch.Tensor:
        return log_loss(model(batch), batch["click"])

    offline = nn.Sequential(Embeddings(log), tower(rows["click"]))
    offline = train(offline, loss, rows, lambda model: loss(model, held))
    yesterday, today = (take(log, log["day"] == day) for day in (2, 3))
    hours = [take(today, today["hour"] == hour) for hour in range(24)]
    unchanged = [judge(offline, hour) for hour in hours]
    return np.array(
        [
            [unchanged, *(stream(offline, m, rate, yesterday, hours) for m in METHODS.values())]
            for rate in LEARNING_RATES
        ]
    )


def report(seeds: range, plot: Path | None) -> None:
    by_rate = np.array([run(seed) for seed in seeds]).swapaxes(0, 1)
    names = ["Offline", *METHODS]
    for rate, figures in zip(LEARNING_RATES, by_rate, strict=True):
        runs: list[Run] = [
            {
                name: dict(zip(FIGURES, day, strict=True))
                for name, day in zip(names, days, strict=True)
            }
            for days in figures.mean(2)
        ]
        print_runs(f"Mean of the hours, rate {rate}", runs, FIGURES, ["Excess loss", "AUC"])
        gains = _auc_gains(figures)
        rows = [[str(h), *(interval(g, 4, "+") for g in gains[:, :, h].T)] for h in range(24)]
        print(markdown(["AUC less the offline model's, by hour", *METHODS], rows), end="\n\n")
        for later in range(1, len(METHODS)):
            for earlier in range(later):
                gap = interval((gains[:, later] - gains[:, earlier]).mean(1), 4, "+")
                print(f"AUC of {names[1 + later]!r} less that of {names[1 + earlier]!r}: {gap}")
        print()
    if plot:
        _draw(by_rate, plot)


def _auc_gains(figures: Array) -> Array:
    """By seed, method and hour."""
    return figures[:, 1:, :, 1] - figures[:, :1, :, 1]


def _draw(by_rate: Array, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels, hours = figure.subplots(1, len(LEARNING_RATES), sharey=True), np.arange(24)
    for axes, rate, figures in zip(panels, LEARNING_RATES, by_rate, strict=True):
        axes.axhline(0, color="black", linewidth=0.8)
        for name, gains in zip(METHODS, _auc_gains(figures).swapaxes(0, 1), strict=True):
            mean, half = gains.mean(0), margin(gains)
            axes.plot(hours, mean, label=name)
            axes.fill_between(hours, mean - half, mean + half, alpha=0.12)
        axes.set(title=f"Learning rate {rate}", xlabel="Hour", xticks=range(0, 24, 3))
    panels[0].set_ylabel("AUC less the offline model's")
    panels[0].legend(frameon=False, fontsize=8)
    figure.savefig(path, dpi=100)
