"""The network: weighted embeddings, a gate, crossing, click sequences, and experts for two tasks.

The crossing layers and DIN's attention are Torch-RecHub's.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_rechub.basic.layers import FM, CrossNetV2, InteractingLayer
from torch_rechub.models.ranking.din import ActivationUnit

from truerate.torch import PAL

from .features import FIELDS, SEQUENCES, Batch

SIZE = 8
#: The fields, and the creative's co-occurrence vector.
VECTORS = len(FIELDS) + 1
HIDDEN = 32
EXPERTS = 3
PLAY_CLASSES = 4


class Output(NamedTuple):
    click: Tensor
    play: Tensor


class WeightedEmbeddings(nn.Module):
    """Each field's embedding, times its weight."""

    def __init__(self, sizes: Mapping[str, int], size: int) -> None:
        super().__init__()
        counts = torch.tensor([sizes[name] for name in FIELDS])
        self.starts = nn.Buffer(counts.cumsum(0) - counts)
        self.table = nn.Embedding(int(counts.sum()), size)
        # Small, so that an ad that training never saw looks average and not random.
        nn.init.normal_(self.table.weight, std=0.02)

    def of(self, field: str, keys: Tensor) -> Tensor:
        return self.table(self.starts[FIELDS.index(field)] + keys)

    def forward(self, batch: Batch) -> Tensor:
        return self.table(self.starts + batch["keys"]) * batch["weights"][..., None]


class BitwiseGate(nn.Module):
    """Scales every coordinate by a gate that sees all the fields, and so which are redundant."""

    def __init__(self) -> None:
        super().__init__()
        self.gates = nn.Linear(VECTORS * SIZE, VECTORS * SIZE)

    def forward(self, vectors: Tensor) -> Tensor:
        return 2 * self.gates(vectors.flatten(1)).sigmoid().view_as(vectors) * vectors


class WithPairs(nn.Module):
    """DeepFM: the embeddings themselves, for the deep layers, and the products of their pairs."""

    def __init__(self) -> None:
        super().__init__()
        self.pairs = FM(reduce_sum=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([vectors.flatten(1), self.pairs(vectors)], 1)


#: Each makes a layer from (rows, VECTORS, SIZE) to one vector for each row.
CROSSINGS = {
    "deepfm": WithPairs,
    "autoint": lambda: nn.Sequential(InteractingLayer(SIZE), InteractingLayer(SIZE), nn.Flatten()),
    "dcnv2": lambda: nn.Sequential(nn.Flatten(), CrossNetV2(VECTORS * SIZE, 2)),
}


class Sequence(nn.Module):
    """A user's clicks as two vectors: their maximum, and their sum weighted by DIN's attention."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = ActivationUnit(SIZE, dims=[16], activation="prelu")

    def forward(self, clicked: Tensor, is_click: Tensor, candidate: Tensor) -> Tensor:
        is_click = is_click[..., None]
        highest = clicked.masked_fill(~is_click, -torch.inf).max(1).values
        attended = self.attention(clicked * is_click, candidate)
        return torch.cat([highest.where(is_click.any(1), 0), attended], 1)


class MMoE(nn.Module):
    """Shared experts, which each task mixes by its own gate and feeds to its own tower."""

    def __init__(self, width: int, outputs: list[int]) -> None:
        super().__init__()
        self.experts = nn.Sequential(
            nn.Linear(width, EXPERTS * HIDDEN), nn.ReLU(), nn.Unflatten(1, (EXPERTS, HIDDEN))
        )
        self.gates = nn.ModuleList(nn.Linear(width, EXPERTS) for _ in outputs)
        self.towers = nn.ModuleList(
            nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, count))
            for count in outputs
        )

    def forward(self, inputs: Tensor) -> list[Tensor]:
        experts = self.experts(inputs)
        return [
            tower((gate(inputs).softmax(1)[..., None] * experts).sum(1))
            for gate, tower in zip(self.gates, self.towers, strict=True)
        ]


class ClickModel(nn.Module):
    """Without a `position`, it gives the logit of a click at the top.

    `PAL` takes position out of the click. With `position_as_feature`, the baseline, the experts get
    it as an input instead, and serving fills in position 1.
    """

    def __init__(
        self,
        sizes: Mapping[str, int],
        creative_vectors: Tensor,
        *,
        crossing: str,
        positions: int,
        base_rate: float,
        position_as_feature: bool = False,
    ) -> None:
        super().__init__()
        self.embeddings, self.wide = WeightedEmbeddings(sizes, SIZE), WeightedEmbeddings(sizes, 1)
        self.bias = nn.Parameter(torch.tensor(base_rate).logit())
        self.creative_vectors = nn.Embedding.from_pretrained(creative_vectors)
        self.gate, self.crossing = BitwiseGate(), CROSSINGS[crossing]()
        self.sequences = nn.ModuleDict({name: Sequence() for name in SEQUENCES})
        self.position = nn.Embedding(positions, SIZE) if position_as_feature else None
        # The click's logit is ready by then, so PAL's tower has nothing left to do.
        self.pal = None if position_as_feature else PAL(nn.Identity(), positions)
        crossed = self.crossing(torch.zeros(1, VECTORS, SIZE)).shape[1]
        self.tasks = MMoE(
            crossed + SIZE * (2 * len(SEQUENCES) + position_as_feature), [1, PLAY_CLASSES]
        )

    def forward(self, batch: Batch, position: Tensor | None = None) -> Output:
        fields = self.embeddings(batch)
        creative = self.creative_vectors(batch["keys"][:, FIELDS.index("creative"), None])
        parts = [self.crossing(self.gate(torch.cat([fields, creative], 1)))]
        for name, sequence in self.sequences.items():
            clicked = self.embeddings.of(name, batch[f"clicked_{name}"])
            parts.append(sequence(clicked, batch["is_click"], fields[:, FIELDS.index(name)]))
        if self.position is not None:
            place = torch.ones(len(fields), dtype=torch.long) if position is None else position
            parts.append(self.position(place - 1))
        deep, play = self.tasks(torch.cat(parts, 1))
        click = self.bias + self.wide(batch).sum((1, 2)) + deep[:, 0]
        return Output(click if self.pal is None else self.pal(click, position=position), play)
