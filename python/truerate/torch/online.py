"""Keeping a model that learns from a stream from forgetting. See also `distillation_loss`."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from .._settings import require_integer, require_number
from ._checks import as_whole_numbers

_LAST_HOUR = 23


def freeze_all_but_embeddings(model: nn.Module) -> list[nn.Parameter]:
    """Stop all of `model` from learning but its `nn.Embedding` and `nn.EmbeddingBag` modules.

    Returns their parameters, for an optimiser. An embedding that was frozen stays so. Layers with
    running statistics, such as batch norm, keep theirs from now on, even after `train()`. The
    change is in place, so give it a copy of the offline model.

    >>> model = nn.Sequential(nn.Embedding(10, 4), nn.Linear(4, 1))
    >>> [tuple(parameter.shape) for parameter in freeze_all_but_embeddings(model)]
    [(10, 4)]
    """
    learning = {
        id(parameter): parameter
        for module in model.modules()
        if isinstance(module, nn.Embedding | nn.EmbeddingBag)
        for parameter in module.parameters()
        if parameter.requires_grad
    }
    if not learning:
        raise ValueError("model has no trainable Embedding or EmbeddingBag, so nothing would learn")
    for parameter in model.parameters():
        if id(parameter) not in learning:
            # An optimiser steps any parameter that still has a gradient.
            parameter.requires_grad_(False).grad = None
    for module in model.modules():
        if getattr(module, "track_running_stats", False):
            module.register_forward_pre_hook(_keep_statistics)
    return list(learning.values())


def _keep_statistics(module: nn.Module, inputs: object) -> None:
    module.eval()


class Replay:
    """Mixes into each fresh batch some of yesterday's rows from the hours that are still to come.

    `yesterday` maps names to tensors with a row for each sample, and is not copied. `hour` is each
    row's hour of the day, from 0 to 23. `ratio` is the number of old rows for each fresh one.

    >>> replay = Replay({"ad": torch.tensor([1, 2])}, torch.tensor([9, 20]), ratio=0.5)
    >>> replay.mix({"ad": torch.tensor([5, 6, 7, 8])}, hour=13)
    {'ad': tensor([5, 6, 7, 8, 2, 2])}
    """

    def __init__(
        self, yesterday: Mapping[str, Tensor], hour: Tensor, *, ratio: float = 1.0, seed: int = 0
    ) -> None:
        require_number("ratio", ratio)
        require_integer("seed", seed, least=0)
        rows = _count_rows("yesterday", yesterday)
        self.ratio = ratio
        self._yesterday = dict(yesterday)
        hours = as_whole_numbers("hour", hour, rows, 0, _LAST_HOUR).cpu()
        self._hours, self._by_hour = hours.sort(stable=True)
        self._generator = torch.Generator().manual_seed(int(seed))
        # The fraction of a row that earlier batches were owed, so that small ones keep the ratio.
        self._owed = 0.0

    def mix(self, batch: Mapping[str, Tensor], hour: int) -> dict[str, Tensor]:
        """`batch`, followed by rows drawn with replacement from yesterday's `hour` and later.

        If yesterday has no such rows, none are added.
        """
        require_integer("hour", hour, least=0)
        if hour > _LAST_HOUR:
            raise ValueError(f"hour must be at most {_LAST_HOUR}; got {hour!r}")
        fresh = _count_rows("batch", batch)
        if lacking := [name for name in batch if name not in self._yesterday]:
            raise ValueError(f"yesterday lacks {lacking}; it has {list(self._yesterday)}")
        later = self._by_hour[int(torch.searchsorted(self._hours, int(hour))) :]
        if len(later) == 0:
            return dict(batch)
        count, self._owed = divmod(self._owed + self.ratio * fresh, 1)
        rows = later[torch.randint(len(later), (int(count),), generator=self._generator)]
        return {
            name: torch.cat([values, self._yesterday[name][rows].to(values.device)])
            for name, values in batch.items()
        }


def _count_rows(name: str, columns: object) -> int:
    if not isinstance(columns, Mapping) or not all(
        isinstance(tensor, Tensor) and tensor.ndim for tensor in columns.values()
    ):
        raise TypeError(f"{name} must map names to tensors of rows; got {columns!r:.80}")
    lengths = {key: len(tensor) for key, tensor in columns.items()}
    if len(set(lengths.values())) != 1:
        raise ValueError(f"{name} must hold tensors of one length; their lengths are {lengths}")
    return next(iter(lengths.values()))
