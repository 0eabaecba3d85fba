"""Losses for labels that are biased, late or partly hidden.

Each takes logits, as (n,) or (n, 1) tensors, and computes in at least single precision. Each takes
`sample_weight`, and a `reduction`: "mean", which is weighted, "sum" or "none".
"""

from __future__ import annotations

from typing import Literal, TypeAlias

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from .._settings import require_number
from ._checks import as_amounts, as_column, as_labels, as_logits, require
from ._log_space import cross_entropy, logit_of_product

Reduction: TypeAlias = Literal["mean", "sum", "none"]

# Far past the point where a conversion is sure to have arrived, and short of float32's overflow.
_MOST_LOG_HAZARD = 60.0


def esmm_loss(
    ctr_logits: Tensor,
    cvr_logits: Tensor,
    click: Tensor,
    conversion: Tensor,
    *,
    sample_weight: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """The log loss of pCTR on clicks, plus that of pCTR * pCVR on conversions (Ma et al. 2018).

    Give every impression, clicked or not. A conversion without a click is refused.

    >>> half, one = torch.zeros(1), torch.ones(1)
    >>> round(esmm_loss(half, half, one, one).exp().item(), 4)  # 1 / (1/2 * 1/4)
    8.0
    """
    ctr = as_logits("ctr_logits", ctr_logits)
    cvr = as_logits("cvr_logits", cvr_logits, len(ctr))
    click, conversion = as_labels("click", click, ctr), as_labels("conversion", conversion, ctr)
    rule = "that is more than its click, and ESMM has no conversions without a click"
    require("conversion", conversion, conversion <= click, rule)
    losses = cross_entropy(ctr, click) + cross_entropy(logit_of_product(ctr, cvr), conversion)
    return _reduce(losses, sample_weight, reduction)


def inverse_propensity_loss(
    logits: Tensor,
    y_true: Tensor,
    propensity: Tensor,
    *,
    min_propensity: float = 0.0,
    sample_weight: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """The log loss on the label y / propensity, whose mean is the rate of a row that is seen.

    `propensity` is the chance that each row was seen, such as its position's. Weighting whole rows
    by its inverse would leave the bias in place. Raising the small ones to `min_propensity` trades
    variance for bias. A click's loss can be negative, and falls without bound if the model can
    memorise the row, so stop training by held-out rows.

    >>> logit = torch.tensor([0.5] * 4).logit().requires_grad_()
    >>> clicks, seen = torch.tensor([1, 0, 0, 0]), torch.tensor([0.5] * 4)
    >>> inverse_propensity_loss(logit, clicks, seen).backward()
    >>> logit.grad.sum().item()  # One click in two rows seen: 0.5 is the optimum.
    0.0
    """
    require_number("min_propensity", min_propensity)
    if min_propensity > 1:
        raise ValueError(f"min_propensity must be at most 1; got {min_propensity!r}")
    logits = as_logits("logits", logits)
    labels = as_labels("y_true", y_true, logits)
    # A learned propensity would lower this loss by shrinking, whatever the truth.
    given = as_column("propensity", propensity, len(logits)).detach().to(logits.dtype)
    seen = given.clamp(min=min_propensity)
    is_valid = (given >= 0) & (given <= 1) & (seen > 0)
    require("propensity", given, is_valid, "it must be above 0 and at most 1")
    return _reduce(cross_entropy(logits, labels / seen), sample_weight, reduction)


def delayed_feedback_loss(
    logits: Tensor,
    log_hazard: Tensor,
    converted: Tensor,
    elapsed: Tensor,
    *,
    sample_weight: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """The loss of a click that may yet convert, after an exponential delay (Chapelle 2014).

    `logits` are for converting in the end, with probability p. `log_hazard` is a second output of
    the model: the log of h, which is one over the mean delay. `elapsed` is the delay t of a click
    that has `converted`, and the age t of one that has not, in a unit near the usual delay. Their
    likelihoods are p h exp(-ht), and 1 - p + p exp(-ht).

    >>> zero = torch.zeros(1)
    >>> delayed_feedback_loss(zero, zero, zero, elapsed=zero).abs().item()  # Too young to tell.
    0.0
    """
    logits = as_logits("logits", logits)
    log_hazard = as_logits("log_hazard", log_hazard, len(logits))
    converted = as_labels("converted", converted, logits)
    elapsed = as_amounts("elapsed", elapsed, logits).detach()
    log_survival = -(log_hazard + elapsed.log()).clamp(max=_MOST_LOG_HAZARD).exp()
    log_pending = logsigmoid(logits) + log_survival
    log_silence = torch.logaddexp(logsigmoid(-logits), log_pending)
    losses = -converted * (log_pending + log_hazard) - (1 - converted) * log_silence
    return _reduce(losses, sample_weight, reduction)


def fake_negative_loss(
    logits: Tensor,
    y_true: Tensor,
    *,
    sample_weight: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """The loss for a stream that sends every click as a negative, and again if it converts.

    It is the log loss with weights of 1 + p for positives and (1 - p)(1 + p) for negatives, where p
    is the model's own rate (Ktena et al. 2019). No gradient flows through the weights.

    >>> logit = torch.zeros(3, requires_grad=True)
    >>> fake_negative_loss(logit, torch.tensor([0, 0, 1])).backward()
    >>> logit.grad.sum().item()  # Two clicks and one conversion: 0.5 is the optimum.
    0.0
    """
    logits = as_logits("logits", logits)
    labels = as_labels("y_true", y_true, logits)
    rate, complement = logits.detach().sigmoid(), (-logits.detach()).sigmoid()
    losses = -labels * logsigmoid(logits) - (1 - labels) * complement * logsigmoid(-logits)
    return _reduce((1 + rate) * losses, sample_weight, reduction)


def distillation_loss(
    logits: Tensor,
    y_true: Tensor,
    teacher_logits: Tensor,
    *,
    teacher_weight: float = 0.2,
    sample_weight: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """The log loss on the labels, plus `teacher_weight` times that on a teacher's rates.

    It holds a model that learns online near the offline one. Its optimum is the weighted mean of
    the true rate and the teacher's, so by default a sixth of the teacher's bias stays. No gradient
    flows to the teacher.

    >>> zero = torch.zeros(1)
    >>> round(distillation_loss(zero, torch.ones(1), zero).item(), 4)  # 1.2 ln 2
    0.8318
    """
    require_number("teacher_weight", teacher_weight)
    logits = as_logits("logits", logits)
    labels = as_labels("y_true", y_true, logits)
    taught = as_logits("teacher_logits", teacher_logits, len(logits)).detach().sigmoid()
    losses = cross_entropy(logits, labels) + teacher_weight * cross_entropy(logits, taught)
    return _reduce(losses, sample_weight, reduction)


def _reduce(losses: Tensor, sample_weight: Tensor | None, reduction: Reduction) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction must be "mean", "sum" or "none"; got {reduction!r}')
    total: Tensor | int = len(losses)
    if sample_weight is not None:
        weights = as_amounts("sample_weight", sample_weight, losses)
        losses, total = weights * losses, weights.sum()
    if reduction != "mean":
        return losses.sum() if reduction == "sum" else losses
    if total == 0:
        raise ValueError("the batch is empty or its weights are all zero, so it has no mean loss")
    return losses.sum() / total
