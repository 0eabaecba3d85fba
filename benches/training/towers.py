"""The small networks of the studies, and the one loop that trains them all."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

Batch = dict[str, Tensor]
Loss = Callable[[Any, Batch], Tensor]

KEYS = ("user", "age", "interest", "ad", "creative", "category", "media")
EMBEDDING_SIZE = 8
WIDTH = EMBEDDING_SIZE * (len(KEYS) + 1) + 1
LEARNING_RATE = 0.003
WEIGHT_DECAY = 1e-5
#: An epoch has at least this many steps, so that one on a few clicks is not over at once.
LEAST_STEPS, MOST_BATCH_ROWS = 40, 2048
MOST_EPOCHS, CHECKS_PER_EPOCH, PATIENCE = 30, 4, 6

log_loss = nn.functional.binary_cross_entropy_with_logits


def tensors(samples: Mapping[str, Any]) -> Batch:
    """The simulator's samples. `keys` numbers the keys of all fields in one sequence."""
    sizes = [int(samples[key].max()) + 1 for key in KEYS]
    keys = np.column_stack([samples[key] for key in KEYS]) + np.cumsum([0, *sizes[:-1]])
    whole = {name: samples[name] for name in ("request_id", "day", "hour", "position")}
    real = {name: samples[name] for name in samples if name.startswith(("true", "click", "conv"))}
    real["spend"] = np.log1p(samples["spend"])[:, None] / 4
    batch = {name: torch.tensor(values) for name, values in (whole | {"keys": keys}).items()}
    return batch | {name: torch.tensor(values).float() for name, values in real.items()}


def take(rows: Batch, which: Tensor | slice) -> Batch:
    return {name: values[which] for name, values in rows.items()}


class Embeddings(nn.Module):
    """The keys' embeddings, and the user's times the ad's, a product that layers learn slowly."""

    def __init__(self, rows: Batch) -> None:
        super().__init__()
        self.table = nn.Embedding(int(rows["keys"].max()) + 1, EMBEDDING_SIZE)
        nn.init.normal_(self.table.weight, std=0.05)

    def forward(self, batch: Batch) -> Tensor:
        embedded = self.table(batch["keys"])
        match = embedded[:, :3].sum(1) * embedded[:, 3:6].sum(1)
        return torch.cat([embedded.flatten(1), match, batch["spend"]], 1)


def tower(rate: Tensor, width: int = WIDTH, hidden: int = 32) -> nn.Module:
    """Two ReLU layers, which start near the mean of `rate`."""
    last = nn.Linear(hidden, 1)
    nn.init.constant_(last.bias, float(rate.mean().logit()))
    inner = nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
    return nn.Sequential(*inner, last, nn.Flatten(0))


def hold_out(rows: Batch, share: float = 0.15) -> tuple[Batch, Batch]:
    is_held = torch.rand(len(rows["click"])) < share
    return take(rows, ~is_held), take(rows, is_held)


def train(model: nn.Module, loss: Loss, rows: Batch, held_out: Callable[[Any], Tensor]) -> Any:
    """Adam, keeping the weights at which `held_out(model)` was least."""
    optimiser = torch.optim.Adam(
        model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    count = len(rows["click"])
    steps = max(LEAST_STEPS, count // MOST_BATCH_ROWS) // CHECKS_PER_EPOCH
    best, least, waited = model, float("inf"), 0
    for _ in range(MOST_EPOCHS):
        for part in torch.randperm(count).tensor_split(CHECKS_PER_EPOCH):
            for which in part.tensor_split(steps):
                optimiser.zero_grad()
                loss(model.train(), take(rows, which)).backward()
                optimiser.step()
            with torch.no_grad():
                current = float(held_out(model.eval()))
            if current < least:
                best, least, waited = copy.deepcopy(model), current, 0
            elif (waited := waited + 1) == PATIENCE:
                return best
    return best
