"""Training a calibrator's network for as many steps as held-out rows support."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from ..errors import ConvergenceWarning
from ._networks import FieldNetwork, Rows

# Rows of each class in a batch, and in the held-out sample.
_BATCH_ROWS = 1024
_HELD_OUT_ROWS = 16_384
_LEAST_BOOST = 0.2
_STEPS_PER_CHECK = 20
_LEAST_PATIENCE = 100
# The inverse variance of the normal prior on each coordinate of an embedding.
_EMBEDDING_PRECISION = 10.0
_PREDICTED_ROWS = 1 << 15


class Schedule(NamedTuple):
    learning_rate: float
    max_steps: int


@contextmanager
def own_settings() -> Iterator[None]:
    """Sets aside the caller's modes, such as `no_grad` or autocast, for this thread."""
    with torch.inference_mode(False), torch.no_grad(), torch.autocast("cpu", enabled=False):
        if torch.get_default_device().type == "cpu":
            yield
        else:
            with torch.device("cpu"):
                yield


class Sampler:
    """Draws as many positives as negatives, weighted so that the mean loss stays unbiased.

    Positives are rare and carry most of the information, so a step learns as much as one on a far
    larger batch, and its cost does not depend on the rate.
    """

    def __init__(self, rows: Rows, generator: Generator) -> None:
        self.rows, self.generator = rows, generator
        # A negative's gradient is its rate, so those with high scores are drawn more often.
        scores = rows.logits.sigmoid()
        self.boost = _LEAST_BOOST + scores / scores.mean()
        masses = rows.positives, rows.negatives * self.boost
        self.running = [mass.double().cumsum(0) for mass in masses]

    def draw(self, count: int) -> Rows:
        """`count` rows of each class, whose weights make them stand for all rows."""
        # Evenly spaced draws from a random start vary less than independent ones.
        start = torch.rand((), generator=self.generator, dtype=torch.float64)
        shares = (torch.arange(1, count + 1, dtype=torch.float64) - start) / count
        drawn = torch.cat([torch.searchsorted(mass, shares * mass[-1]) for mass in self.running])
        each = torch.stack([mass[-1] for mass in self.running]).float() / count
        positives, negatives = each.diag().repeat_interleave(count, 1)
        return self.rows.take(drawn)._replace(
            positives=positives, negatives=negatives / self.boost[drawn]
        )


def _loss(network: FieldNetwork, rows: Rows) -> Tensor:
    logits = network(rows.logits, rows.codes, rows.folds if network.training else None)
    return -(rows.positives * logsigmoid(logits) + rows.negatives * logsigmoid(-logits)).sum()


def _steps(network: FieldNetwork, sampler: Sampler, learning_rate: float) -> Iterator[None]:
    """Takes one step for each item, without end."""
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.Adam(learning, learning_rate, fused=True)
    while True:
        with torch.enable_grad():
            loss = _loss(network.train(), sampler.draw(_BATCH_ROWS))
            squares = sum(table.square().sum() for table in network.embeddings)
            optimiser.zero_grad()
            (loss + _EMBEDDING_PRECISION / 2 * squares).backward()
        optimiser.step()
        network.eval()
        yield


def _best_step_count(
    start: Callable[[Rows], FieldNetwork], rows: Rows, schedule: Schedule, generator: Generator
) -> int:
    parts = rows.take(rows.folds != 0), rows.take(rows.folds == 0)
    if not all(part.positives.any() and part.negatives.any() for part in parts):
        return 0
    network, held_out = start(parts[0]), Sampler(parts[1], generator).draw(_HELD_OUT_ROWS)
    best, least = 0, float(_loss(network.eval(), held_out))
    steps = _steps(network, Sampler(parts[0], generator), schedule.learning_rate)
    for step, _ in enumerate(islice(steps, schedule.max_steps), 1):
        if step % _STEPS_PER_CHECK and step < schedule.max_steps:
            continue
        if (loss := float(_loss(network, held_out))) < least:
            best, least = step, loss
        elif step - best >= max(_LEAST_PATIENCE, best // 2):
            break
    return best


def train(
    start: Callable[[Rows], FieldNetwork], rows: Rows, schedule: Schedule, generator: Generator
) -> tuple[FieldNetwork, int]:
    """A network and its number of steps: the best on a held-out fold, taken afresh on all rows."""
    rows = rows.take(torch.randperm(len(rows.logits), generator=generator))
    count = _best_step_count(start, rows, schedule, generator)
    if count == schedule.max_steps:
        message = f"the fit was still improving at max_steps={count}; its network is valid"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    network = start(rows).eval()
    for _ in islice(_steps(network, Sampler(rows, generator), schedule.learning_rate), count):
        pass
    network.finish()
    network.zero_grad()
    if not all(math.isfinite(parameter.sum()) for parameter in network.parameters()):
        raise ValueError(f"the fit diverged at learning_rate={schedule.learning_rate}; lower it")
    return network.requires_grad_(False), count


def predict_logits(network: FieldNetwork, logits: Tensor, codes: Tensor) -> Tensor:
    """In pieces, which bounds the memory and lets Ctrl-C through."""
    pieces = zip(logits.split(_PREDICTED_ROWS), codes.split(_PREDICTED_ROWS), strict=True)
    return torch.cat([network(*piece) for piece in pieces])
