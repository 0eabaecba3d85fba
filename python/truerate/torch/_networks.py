"""The networks of the field-aware calibrators: from a score's logit and codes to a rate's logit.

A network is built blank, from sizes alone. Then it is either started from rows or read from a file.
Neither touches PyTorch's global random state.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Generator, Tensor, nn

from ..curves import ILPS

FOLDS = 5
_CURVE_KNOTS = 100
# In logits. Knots on tied scores are moved this far apart.
_LEAST_GAP = 0.01
_LEAST_SLOPE = 0.01
# For a knot: the surprise and the evidence of the bin below it, the bin above it and its whole key.
_STATISTICS = 6
_GUIDE_WIDTH = 16


class Rows(NamedTuple):
    """Rows to learn from. Each is in one of `FOLDS` random folds."""

    logits: Tensor
    codes: Tensor
    folds: Tensor
    positives: Tensor
    negatives: Tensor

    @property
    def weights(self) -> Tensor:
        return self.positives + self.negatives

    @property
    def labels(self) -> Tensor:
        return self.positives / self.weights

    def take(self, rows: Tensor) -> Rows:
        return Rows(*(column[rows] for column in self))


def _blank(*shape: int) -> Tensor:
    """Memory is not touched until it is written, so a file cannot claim more than it fills."""
    return torch.empty(shape, dtype=torch.float32)


def _along(x: Tensor, knots: Tensor, heights: Tensor) -> Tensor:
    """A broken line at `x`, with tails of slope 1. There is one line, or one for each row."""
    if knots.ndim == 1:
        after = torch.searchsorted(knots, x).clamp(1, len(knots) - 1)
        x0, x1, y0, y1 = (v.index_select(0, after - i) for v in (knots, heights) for i in (1, 0))
    else:
        after = torch.searchsorted(knots, x[:, None]).clamp(1, knots.shape[1] - 1)
        x0, x1, y0, y1 = (v.gather(1, after - i)[:, 0] for v in (knots, heights) for i in (1, 0))
    inside = x.clamp(x0, x1)
    return y0 + (y1 - y0) * (inside - x0) / (x1 - x0) + (x - inside)


def _quantiles(values: Tensor, weights: Tensor, keys: Tensor, size: int, bins: int) -> Tensor:
    """For each of `size` keys, the rising edges of `bins` bins of equal weight."""
    order = values.argsort(stable=True)
    order = order[keys[order].argsort(stable=True)]
    running = nn.functional.pad(weights[order].double().cumsum(0), (1, 0))
    bounds = torch.searchsorted(keys[order], torch.arange(size + 1))
    first, end = bounds[:-1, None], bounds[1:, None]
    shares = torch.linspace(0, 1, bins + 1, dtype=torch.float64)
    places = torch.searchsorted(running, running[first].lerp(running[end], shares)) - 1
    edges = values[order][places.clamp(first, end - 1).clamp(0, len(values) - 1)]
    gaps = _LEAST_GAP * torch.arange(bins + 1, dtype=edges.dtype)
    return (edges - gaps).cummax(1).values + gaps


class Layers(nn.Module):
    """Dense layers with ReLU between them."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.weights = nn.ParameterList(_blank(new, old) for old, new in pairwise(widths))
        self.biases = nn.ParameterList(_blank(new) for new in widths[1:])

    def start(self, generator: Generator) -> None:
        """The last layer starts at zero, and so does the output."""
        for weight, bias in zip(self.weights, self.biases, strict=True):
            nn.init.kaiming_uniform_(weight, generator=generator)
            nn.init.uniform_(bias, -0.5, 0.5, generator=generator)
        nn.init.zeros_(self.weights[-1])
        nn.init.zeros_(self.biases[-1])

    def forward(self, x: Tensor) -> Tensor:
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = nn.functional.linear(x.relu() if depth else x, weight, bias)
        return x


class Curve(nn.Module):
    """ILPS. It learns the logs of its slopes, so no step can make it fall."""

    def __init__(self) -> None:
        super().__init__()
        self.knots = nn.Buffer(_blank(_CURVE_KNOTS))
        self.log_slopes = nn.Parameter(_blank(_CURVE_KNOTS - 1))
        self.middle = nn.Parameter(_blank())

    def start(self, rows: Rows) -> None:
        fitted = ILPS().fit(rows.logits.double().sigmoid(), rows.labels, rows.weights)
        one_key = torch.zeros_like(rows.folds)
        self.knots.copy_(_quantiles(rows.logits, rows.weights, one_key, 1, _CURVE_KNOTS - 1)[0])
        heights = torch.from_numpy(fitted.predict(self.knots.double().sigmoid())).logit()
        self.log_slopes.copy_((heights.diff() / self.knots.diff()).clamp(min=_LEAST_SLOPE).log())
        self.middle.copy_(heights[_CURVE_KNOTS // 2])

    def forward(self, logits: Tensor) -> Tensor:
        rises = nn.functional.pad((self.log_slopes.exp() * self.knots.diff()).cumsum(0), (1, 0))
        return _along(logits, self.knots, self.middle + rises - rises[_CURVE_KNOTS // 2])


class FieldNetwork(nn.Module):
    """Neural Calibration: a curve of the score, plus layers on the embeddings of the keys."""

    def __init__(self, sizes: Sequence[int], embedding_size: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.curve = Curve()
        self.embeddings = nn.ParameterList(_blank(size, embedding_size) for size in sizes)
        self.layers = Layers(len(sizes) * embedding_size, *hidden, 1)

    def start(self, rows: Rows, generator: Generator) -> None:
        """Begin as ILPS. Embeddings begin at zero, where that of the unseen keys stays."""
        self.curve.start(rows)
        self.layers.start(generator)
        for table in self.embeddings:
            nn.init.zeros_(table)

    def finish(self) -> None:
        """Drop what only training needs."""

    def shift(self, by: float) -> None:
        self.layers.biases[-1].add_(by)

    def offsets(self, codes: Tensor) -> Tensor:
        tables = enumerate(self.embeddings)
        embedded = torch.cat([table.index_select(0, codes[:, i]) for i, table in tables], 1)
        return self.layers(embedded)[:, 0]

    def forward(self, logits: Tensor, codes: Tensor, folds: Tensor | None = None) -> Tensor:
        return self.curve(logits) + self.offsets(codes)


class KeyCurves(nn.Module):
    """A broken line for each key of a field, with heights that follow its bins' statistics."""

    def __init__(self, size: int, bins: int) -> None:
        super().__init__()
        self.knots = nn.Buffer(_blank(size, bins + 1))
        # The statistics of all rows. In training, there follow those of the folds before each.
        self.statistics: Tensor = nn.Buffer(_blank(size, bins + 1, _STATISTICS))
        self.guide = Layers(_STATISTICS, _GUIDE_WIDTH, 1)

    def start(self, rows: Rows, logits: Tensor, keys: Tensor, generator: Generator) -> None:
        size, bins = len(self.knots), self.knots.shape[1] - 1
        self.knots.copy_(_quantiles(logits, rows.weights, keys, size, bins))
        bin_of_row = torch.zeros_like(keys)
        for edge in self.knots.T[1:-1]:
            bin_of_row += logits > edge[keys]
        cells = (rows.folds * size + keys) * bins + bin_of_row

        def sums(values: Tensor) -> Tensor:
            by_fold = cells.bincount(values.double(), FOLDS * size * bins).view(FOLDS, size, bins)
            running = by_fold.cumsum(0)
            by_bin = torch.cat([running[-1:], running - by_fold]).flatten(0, 1)
            padded = torch.cat([by_bin[:, :1], by_bin, by_bin[:, -1:]], 1)
            of_key = by_bin.sum(1, keepdim=True).expand(-1, bins + 1)
            return torch.stack([padded[:, :-1], padded[:, 1:], of_key], 2).float().log1p()

        observed, expected = sums(rows.positives), sums(rows.weights * logits.sigmoid())
        # Evidence is divided to be of the surprises' size.
        self.statistics = torch.cat([observed - expected, expected / 4], 2)
        self.guide.start(generator)

    def forward(self, logits: Tensor, entries: Tensor, entry_of_row: Tensor) -> Tensor:
        """`entries` are the distinct places in `statistics` that the rows use."""
        knots = self.knots[entries % len(self.knots)]
        heights = (knots + self.guide(self.statistics[entries])[..., 0]).sort(1).values
        return _along(logits, knots[entry_of_row], heights.index_select(0, entry_of_row))


class AdaptiveNetwork(FieldNetwork):
    """AdaCalib: for each key of one field, a choice among curves of different numbers of bins."""

    def __init__(
        self,
        sizes: Sequence[int],
        embedding_size: int,
        hidden: Sequence[int],
        field: int,
        bins: Sequence[int],
    ) -> None:
        super().__init__(sizes, embedding_size, hidden)
        self.field = field
        self.candidates = nn.ModuleList(KeyCurves(sizes[field], count) for count in bins)
        self.log_rows = nn.Buffer(_blank(sizes[field], 1))
        self.chooser = Layers(1 + embedding_size, _GUIDE_WIDTH, len(bins))
        self.generator: Generator | None = None
        # The keys' knots lie on this curve's output, so it must not move.
        self.curve.requires_grad_(False)

    def _key_curves(self) -> list[KeyCurves]:
        return [module for module in self.candidates if isinstance(module, KeyCurves)]

    def start(self, rows: Rows, generator: Generator) -> None:
        super().start(rows, generator)
        keys, logits = rows.codes[:, self.field], self.curve(rows.logits)
        for candidate in self._key_curves():
            candidate.start(rows, logits, keys, generator)
        weights = keys.bincount(rows.weights, len(self.log_rows))
        self.log_rows.copy_(weights.log1p()[:, None] / weights.sum().log1p())
        self.chooser.start(generator)
        self.generator = generator

    def finish(self) -> None:
        self.generator = None
        for candidate in self._key_curves():
            candidate.statistics = candidate.statistics[: len(candidate.knots)].clone()

    def forward(self, logits: Tensor, codes: Tensor, folds: Tensor | None = None) -> Tensor:
        """Given `folds`, a row's statistics are of earlier folds, so they hide its own label."""
        size, keys = len(self.log_rows), codes[:, self.field]
        places = keys if folds is None else keys + size * (1 + folds)
        entries, entry_of_row = places.unique(return_inverse=True)
        logits = self.curve(logits)
        curves = torch.stack([one(logits, entries, entry_of_row) for one in self.candidates], 1)
        choice = self._choice(entries % size).index_select(0, entry_of_row)
        return (curves * choice).sum(1) + self.offsets(codes)

    def _choice(self, keys: Tensor) -> Tensor:
        """One-hot rows. In training they are drawn, and have a Gumbel-softmax's gradient."""
        merits = self.chooser(
            torch.cat([self.log_rows[keys], self.embeddings[self.field][keys]], 1)
        )
        if self.training:
            uniform = torch.rand(merits.shape, generator=self.generator, dtype=merits.dtype)
            merits = merits - (-uniform.clamp(min=1e-20).log()).log()
        shares = merits.softmax(1)
        chosen = nn.functional.one_hot(merits.argmax(1), len(self.candidates))
        return chosen + (shares - shares.detach())
