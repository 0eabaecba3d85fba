"""Each loss against its formula in exact decimals, its gradient, and the optimum that it claims."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, localcontext

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import truerate.torch as trt


def doubles(*values):
    return torch.tensor(values, dtype=torch.float64)


def rate(logit):
    return 1 / (1 + (-logit).exp())


def log_loss(p, y):
    return -y * p.ln() - (1 - y) * (1 - p).ln()


def esmm(a, b, click, conversion):
    return log_loss(rate(a), click) + log_loss(rate(a) * rate(b), conversion)


def delayed(z, log_hazard, converted, elapsed):
    p, hazard = rate(z), log_hazard.exp()
    if converted:
        return hazard * elapsed - (p * hazard).ln()
    return -(1 - p + p * (-hazard * elapsed).exp()).ln()


def fake_negative(z, y):
    p = rate(z)
    return (1 + p if y else (1 - p) * (1 + p)) * log_loss(p, y)


@dataclass(frozen=True)
class Case:
    loss: Callable
    formula: Callable
    outputs: int  # how many of the first arguments come from the model
    rest: dict  # the other arguments, in three rows

    def arguments(self, first=(-2.0, 0.5, 3.0), second=(0.3, -1.0, 1.5)):
        return [doubles(*c) for c in [*(first, second)[: self.outputs], *self.rest.values()]]

    def exact(self, arguments):
        with localcontext(prec=120):
            rows = zip(*(column.tolist() for column in arguments), strict=True)
            return [float(self.formula(*map(Decimal, row))) for row in rows]


CASES = [
    Case(trt.esmm_loss, esmm, 2, {"click": (0, 1, 1), "conversion": (0, 0, 1)}),
    Case(
        trt.inverse_propensity_loss,
        lambda z, y, seen: log_loss(rate(z), y / seen),
        1,
        {"y_true": (0, 1, 1), "propensity": (0.5, 1, 0.25)},
    ),
    Case(trt.delayed_feedback_loss, delayed, 2, {"converted": (0, 0, 1), "elapsed": (2, 0, 0.5)}),
    Case(
        trt.distillation_loss,
        lambda z, y, t: log_loss(rate(z), y) + log_loss(rate(z), rate(t)) / 5,
        1,
        {"y_true": (0, 0.25, 1), "teacher_logits": (-18, 1, 0)},
    ),
    Case(trt.fake_negative_loss, fake_negative, 1, {"y_true": (0, 0, 1)}),
]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.loss.__name__)


LOGITS = st.tuples(*[st.floats(-30, 30)] * 3)


@each(CASES)
@given(first=LOGITS, second=LOGITS)
def test_closed_form(case, first, second):
    arguments = case.arguments(first, second)
    actual = case.loss(*arguments, reduction="none").tolist()
    assert actual == pytest.approx(case.exact(arguments), rel=1e-9, abs=1e-14)


@each(CASES[:-1])
def test_gradcheck(case):
    arguments = case.arguments()
    outputs = [column.requires_grad_() for column in arguments[: case.outputs]]
    rest, weights = arguments[case.outputs :], doubles(1, 2, 3)
    assert torch.autograd.gradcheck(lambda *x: case.loss(*x, *rest, sample_weight=weights), outputs)


def test_fake_negative_gradient_holds_the_weights_still():
    """So it is not the derivative of the loss's value, which is what gradcheck would ask for."""
    logits, labels = doubles(-2, 0.5).requires_grad_(), doubles(0, 1)
    trt.fake_negative_loss(logits, labels, reduction="sum").backward()
    p, q = logits.sigmoid().tolist()
    assert logits.grad.tolist() == pytest.approx([(1 - p) * (1 + p) * p, (1 + q) * (q - 1)])


@each(CASES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("logit", [math.log(1e-8), -math.log(1e-8)])
def test_extreme_rates_keep_their_digits_in_any_precision(case, dtype, logit):
    arguments = [column.to(dtype) for column in case.arguments([logit] * 3, [-18.0] * 3)]
    with torch.autocast("cpu", torch.bfloat16):
        actual = case.loss(*arguments, reduction="none")
    assert actual.dtype == torch.float32
    # A click that may yet convert costs a difference of two small numbers.
    floor = 1e-12 if case.loss is trt.delayed_feedback_loss else 1e-30
    assert actual.tolist() == pytest.approx(case.exact(arguments), rel=1e-5, abs=floor)


@each(CASES)
@pytest.mark.parametrize("first", [-1e4, 1e4])
@pytest.mark.parametrize("second", [-1e4, 1e4])
def test_wild_outputs_have_finite_gradients(case, first, second):
    arguments = [column.float() for column in case.arguments([first] * 3, [second] * 3)]
    outputs = [column.requires_grad_() for column in arguments[: case.outputs]]
    loss = case.loss(*arguments)
    assert loss.isfinite()
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, outputs))


@each(CASES)
def test_a_weight_is_repetition(case):
    arguments, weights = case.arguments(), torch.tensor([2, 0, 3])
    repeated = [column.repeat_interleave(weights) for column in arguments]
    for reduction in ("mean", "sum"):
        weighted = case.loss(*arguments, sample_weight=weights, reduction=reduction)
        assert weighted.item() == pytest.approx(case.loss(*repeated, reduction=reduction).item())
    assert case.loss(*arguments).item() == pytest.approx(sum(case.exact(arguments)) / 3)


@each(CASES)
def test_a_column_vector_does_not_broadcast(case):
    first, *rest = case.arguments()
    assert case.loss(first[:, None], *rest) == case.loss(first, *rest)


@each(CASES)
def test_bad_input(case):
    arguments, label = case.arguments(), next(iter(case.rest))

    def with_label(values):
        return case.loss(*arguments[: case.outputs], values, *arguments[case.outputs + 1 :])

    for bad in (-1, 2, math.nan):
        with pytest.raises(ValueError, match=f"^{label}: row 1 is {bad};"):
            with_label(doubles(1, bad, bad))
    with pytest.raises(ValueError, match=f"^{label} has 1 rows"):
        with_label(doubles(1))
    with pytest.raises(ValueError, match=f"^{label} must be one column"):
        with_label(torch.ones(3, 2))
    with pytest.raises(TypeError, match=f"^{label} must be a tensor"):
        with_label([1, 1, 1])
    with pytest.raises(TypeError, match="swapped"):
        case.loss(torch.tensor([0, 1, 1]), *arguments[1:])
    with pytest.raises(ValueError, match=r"^sample_weight: row 2 is -1"):
        case.loss(*arguments, sample_weight=doubles(1, 1, -1))
    with pytest.raises(ValueError, match="all zero"):
        case.loss(*arguments, sample_weight=doubles(0, 0, 0))
    with pytest.raises(ValueError, match="empty"):
        case.loss(*(column[:0] for column in arguments))
    with pytest.raises(ValueError, match=r"^reduction"):
        case.loss(*arguments, reduction="max")


def test_a_conversion_without_a_click_is_refused():
    with pytest.raises(ValueError, match=r"^conversion: row 1 is 1; .*without a click"):
        trt.esmm_loss(doubles(0, 0), doubles(0, 0), doubles(1, 0), doubles(1, 1))


def test_propensities_are_checked_and_may_be_raised():
    logits, labels = doubles(0.3, -1), doubles(1, 1)
    for bad in (0, -0.1, 1.5, math.nan):
        with pytest.raises(ValueError, match=f"^propensity: row 1 is {bad};"):
            trt.inverse_propensity_loss(logits, labels, doubles(1, bad))
    raised = trt.inverse_propensity_loss(logits, labels, doubles(0.5, 0), min_propensity=0.1)
    assert raised == trt.inverse_propensity_loss(logits, labels, doubles(0.5, 0.1))


def test_a_negative_age_is_refused():
    with pytest.raises(ValueError, match=r"^elapsed: row 0 is -1"):
        trt.delayed_feedback_loss(doubles(0), doubles(0), doubles(0), doubles(-1))


@pytest.mark.parametrize("loss", [trt.inverse_propensity_loss, trt.distillation_loss])
def test_neither_a_teacher_nor_a_propensity_learns(loss):
    fixed = doubles(0.5).requires_grad_()
    loss(doubles(1).requires_grad_(), doubles(1), fixed).backward()
    assert fixed.grad is None


def optimum(loss, parameters=1):
    """Where plain gradient descent on `loss` comes to rest."""
    point = torch.zeros(parameters, dtype=torch.float64, requires_grad=True)
    for _ in range(300):
        point = (point - 2 * torch.autograd.grad(loss(point), point)[0]).detach().requires_grad_()
    return point.detach()


def test_esmm_finds_both_rates():
    rows = {"click": doubles(0, 1, 1), "conversion": doubles(0, 0, 1)}
    shares = doubles(0.6, 0.4 * 0.7, 0.4 * 0.3)
    found = optimum(
        lambda z: trt.esmm_loss(*z[:, None].expand(2, 3), **rows, sample_weight=shares), 2
    )
    assert found.sigmoid().tolist() == pytest.approx([0.4, 0.3], abs=1e-6)


def test_inverse_propensity_finds_the_rate_of_a_seen_row():
    labels, seen, shares = doubles(1, 0, 1, 0), doubles(1, 1, 0.5, 0.5), doubles(30, 70, 15, 85)
    found = optimum(
        lambda z: trt.inverse_propensity_loss(z.expand(4), labels, seen, sample_weight=shares)
    )
    assert found.sigmoid().item() == pytest.approx(0.3)


def test_fake_negatives_leave_the_true_rate():
    labels, counts = doubles(0, 1), doubles(100, 30)
    found = optimum(lambda z: trt.fake_negative_loss(z.expand(2), labels, sample_weight=counts))
    assert found.sigmoid().item() == pytest.approx(0.3)


def test_distillation_mixes_the_truth_and_the_teacher_five_to_one():
    found = optimum(lambda z: trt.distillation_loss(z, doubles(0.3), doubles(0.9).logit()))
    assert found.sigmoid().item() == pytest.approx(0.4)


def test_delayed_feedback_finds_the_rate_that_counting_misses():
    draws = torch.rand(3, 20_000, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    delay, age = -2 * draws[0].log(), 6 * draws[1]
    converted = (draws[2] < 0.4) & (delay < age)
    rows = converted, delay.where(converted, age)
    logit, log_hazard = optimum(
        lambda z: trt.delayed_feedback_loss(*z[:, None].expand(2, len(age)), *rows), 2
    )
    assert converted.double().mean() < 0.3
    assert logit.sigmoid().item() == pytest.approx(0.4, abs=0.02)
    assert log_hazard.exp().item() == pytest.approx(0.5, abs=0.05)
