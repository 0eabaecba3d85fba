"""Arithmetic on probabilities that never leaves their logits, so that none rounds to 0 or 1."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


def logit_of_product(first: Tensor, second: Tensor) -> Tensor:
    """The logit of pq, given those of p and q. Its odds against are a + b + ab, for theirs."""
    return -torch.stack([-first, -second, -first - second]).logsumexp(0)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Each row's log loss. Unlike PyTorch's own, it keeps its digits when the rate is 1e-8."""
    return -labels * logsigmoid(logits) - (1 - labels) * logsigmoid(-logits)
