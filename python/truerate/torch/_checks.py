"""Checks of tensors. Errors name the argument, the first bad row and its value."""

import torch
from torch import Tensor


def as_column(name: str, values: object, rows: int | None = None) -> Tensor:
    """A tensor of shape (n,) or (n, 1), as (n,). Mixing the two would broadcast to (n, n)."""
    if not isinstance(values, Tensor):
        raise TypeError(f"{name} must be a tensor; got {type(values).__name__}")
    if values.is_complex():
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"{name} must be one column; got the shape {tuple(values.shape)}")
    if rows is not None and len(values) != rows:
        raise ValueError(f"{name} has {len(values)} rows, but {rows} are needed")
    return values.reshape(-1)


def as_logits(name: str, values: object, rows: int | None = None) -> Tensor:
    """A model's outputs, in at least single precision.

    NaN passes, since a gradient scaler must see it to skip the step.
    """
    logits = as_column(name, values, rows)
    if not logits.is_floating_point():
        raise TypeError(f"{name} must hold floats, not {logits.dtype}; are the arguments swapped?")
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def as_labels(name: str, values: object, logits: Tensor) -> Tensor:
    labels = as_column(name, values, len(logits)).to(logits.dtype)
    require(name, labels, (labels >= 0) & (labels <= 1), "labels lie from 0 to 1")
    return labels


def as_amounts(name: str, values: object, logits: Tensor) -> Tensor:
    amounts = as_column(name, values, len(logits)).to(logits.dtype)
    require(name, amounts, amounts.isfinite() & (amounts >= 0), "it must be finite and at least 0")
    return amounts


def as_whole_numbers(name: str, values: object, rows: int, least: int, most: int) -> Tensor:
    given = as_column(name, values, rows)
    whole = given.long()
    is_valid = (whole == given) & (whole >= least) & (whole <= most)
    require(name, given, is_valid, f"it must be a whole number from {least} to {most}")
    return whole


def require(name: str, values: Tensor, is_valid: Tensor, rule: str) -> None:
    if not is_valid.all():
        row = int((~is_valid).nonzero()[0])
        raise ValueError(f"{name}: row {row} is {values[row].item():g}; {rule}")
