"""An ordinary training loop, and scoring."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from .features import Batch
from .model import ClickModel

BATCH_ROWS = 2048
LEARNING_RATE = 0.01
WEIGHT_DECAY = 1e-5
#: The weight of the auxiliary task, which is how far a video is played.
PLAY_WEIGHT = 0.2


def _take(rows: Batch, which: Tensor) -> Batch:
    return {name: values[which] for name, values in rows.items()}


def train(model: ClickModel, rows: Batch, epochs: int) -> None:
    """`rows` are the features, with `position`, `click` and `play`."""
    count = len(rows["click"])
    steps = math.ceil(count / BATCH_ROWS)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * steps)
    model.train()
    for _ in range(epochs):
        for which in torch.randperm(count).tensor_split(steps):
            batch = _take(rows, which)
            output = model(batch, batch["position"])
            loss = binary_cross_entropy_with_logits(output.click, batch["click"].float())
            optimiser.zero_grad()
            (loss + PLAY_WEIGHT * cross_entropy(output.play, batch["play"])).backward()
            optimiser.step()
            schedule.step()
    model.eval()


@torch.inference_mode()
def score(model: ClickModel, rows: Batch) -> NDArray[np.float32]:
    """The raw pCTR of each row, were it at the top."""
    pieces = torch.arange(len(rows["keys"])).split(BATCH_ROWS)
    return torch.cat([model(_take(rows, which)).click for which in pieces]).sigmoid().numpy()
