"""Modules that wrap a user's towers. A tower is any module that returns a logit for each row."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .._settings import require_integer, require_number
from ._checks import as_logits, as_whole_numbers
from ._log_space import logit_of_product

# Adam moves a parameter by about its learning rate each step. A tower has thousands that move its
# logit together, and a position has one, which without this gain would lag far behind.
_POSITION_GAIN = 10.0
_FIRST_SEEN_LOGIT = 1.0


class ESMMOutput(NamedTuple):
    """The two towers' logits, in the order that `esmm_loss` takes them."""

    ctr_logits: Tensor
    """The log odds of a click."""
    cvr_logits: Tensor
    """The log odds of a conversion, given a click."""

    @property
    def pctr(self) -> Tensor:
        """The chance of a click."""
        return self.ctr_logits.sigmoid()

    @property
    def pcvr(self) -> Tensor:
        """The chance of a conversion, given a click."""
        return self.cvr_logits.sigmoid()

    @property
    def pctcvr(self) -> Tensor:
        """The chance of a click and then a conversion."""
        return self.pctr * self.pcvr


class ESMM(nn.Module):
    """A click tower and a conversion tower, trained on all impressions (Ma et al. 2018).

    The inputs go through `shared`, such as the embeddings, and its output goes to both towers.
    Without it, the towers get the inputs themselves. Train with `esmm_loss`.

    >>> from truerate.torch import esmm_loss
    >>> model = ESMM(nn.Linear(4, 1), nn.Linear(4, 1), shared=nn.Embedding(10, 4))
    >>> output = model(torch.tensor([3, 7]))
    >>> esmm_loss(*output, torch.tensor([1, 0]), torch.tensor([1, 0])).backward()
    >>> output.pcvr.shape
    torch.Size([2])
    """

    def __init__(
        self, ctr_tower: nn.Module, cvr_tower: nn.Module, *, shared: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.ctr_tower = _as_module("ctr_tower", ctr_tower)
        self.cvr_tower = _as_module("cvr_tower", cvr_tower)
        self.shared = None if shared is None else _as_module("shared", shared)

    def forward(self, *inputs: Any, position: Tensor | None = None, **named: Any) -> ESMMOutput:
        """Both towers' logits. `position` goes to the click tower alone, if that is a `PAL`."""
        if self.shared is not None:
            inputs, named = (self.shared(*inputs, **named),), {}
        placed = {} if position is None else {"position": position}
        ctr = as_logits("ctr_tower's output", self.ctr_tower(*inputs, **named, **placed))
        cvr = as_logits("cvr_tower's output", self.cvr_tower(*inputs, **named), len(ctr))
        return ESMMOutput(ctr, cvr)


class PAL(nn.Module):
    """A click as two events: the position is seen, and the ad appeals (Guo et al. 2019).

    With `position=`, from 1 to `positions`, it returns the logit of their product, for any loss on
    clicks. Without, it returns the tower's logit, which is what to serve. Position 1 is always
    seen, so the served rate is the rate at the top.

    >>> model = PAL(nn.Linear(4, 1), positions=3).eval()
    >>> features = torch.ones(1, 4)
    >>> torch.equal(model(features), model(features, position=torch.tensor([1])))
    True
    """

    def __init__(self, tower: nn.Module, positions: int) -> None:
        super().__init__()
        require_integer("positions", positions, least=1)
        self.tower = _as_module("tower", tower)
        self.positions = positions
        self.below_top = nn.Parameter(torch.zeros(positions - 1))

    def _seen_logits(self) -> Tensor:
        return _FIRST_SEEN_LOGIT + _POSITION_GAIN * as_logits("below_top", self.below_top)

    @property
    def seen(self) -> Tensor:
        """The chance that each position is seen, from position 1 on."""
        return nn.functional.pad(self._seen_logits().detach().sigmoid(), (1, 0), value=1.0)

    def forward(self, *inputs: Any, position: Tensor | None = None, **named: Any) -> Tensor:
        """The logit of a click at `position`; in evaluation mode, by default at the top."""
        if position is None and self.training:
            raise ValueError("PAL needs position= to train; to serve without it, call eval() first")
        logits = as_logits("tower's output", self.tower(*inputs, **named))
        if position is None:
            return logits
        place = as_whole_numbers("position", position, len(logits), 1, self.positions) - 1
        # The top's logit would be infinite, so it has a placeholder that is never chosen.
        seen = nn.functional.pad(self._seen_logits(), (1, 0))[place]
        return torch.where(place == 0, logits, logit_of_product(logits, seen))


class PriorCorrectionLayer(nn.Module):
    """`truerate.PriorCorrection` on logits: it adds the log of `negative_rate`.

    That is the share of negatives that training kept. If `trainable`, it is only the start, and
    rows that were not sampled can then fit it or follow its drift.

    >>> logit = PriorCorrectionLayer(0.1)(torch.tensor([0.05]).logit())
    >>> round(logit.sigmoid().item(), 6)
    0.005236
    """

    log_rate: Tensor
    """The log of the rate: a parameter if it is trainable, and otherwise a buffer."""

    def __init__(self, negative_rate: float = 1.0, *, trainable: bool = False) -> None:
        super().__init__()
        require_number("negative_rate", negative_rate, positive=True)
        log_rate = torch.tensor(math.log(negative_rate))
        if trainable:
            self.log_rate = nn.Parameter(log_rate)
        else:
            self.register_buffer("log_rate", log_rate)

    @property
    def negative_rate(self) -> float:
        """The rate in use, given or learned."""
        return math.exp(self.log_rate.item())

    def forward(self, logits: Tensor) -> Tensor:
        """The corrected logits, in the shape given."""
        return (as_logits("logits", logits) + self.log_rate).reshape(logits.shape)


def _as_module(name: str, module: object) -> nn.Module:
    """A plain function would run, but an optimiser would never find its parameters."""
    if not isinstance(module, nn.Module):
        raise TypeError(f"{name} must be a torch.nn.Module; got {module!r:.80}")
    return module
