"""ESMM, PAL and the prior correction around small towers."""

import math

import pytest
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

import truerate as tr
from truerate.torch import ESMM, PAL, PriorCorrectionLayer, esmm_loss


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def descend(model, loss, steps=300):
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    return model.eval()


def test_esmm_runs_the_shared_part_once_and_multiplies():
    shared, calls = nn.Linear(2, 3), []
    shared.register_forward_hook(lambda *_: calls.append(1))
    model, inputs = ESMM(nn.Linear(3, 1), nn.Linear(3, 1), shared=shared), torch.randn(4, 2)
    output = model(inputs)
    assert len(calls) == 1
    pctr, pcvr = (t(shared(inputs))[:, 0].sigmoid() for t in (model.ctr_tower, model.cvr_tower))
    torch.testing.assert_close((output.pctr, output.pcvr, output.pctcvr), (pctr, pcvr, pctr * pcvr))


def test_pal_multiplies_and_the_top_is_always_seen():
    model, position = PAL(nn.Identity(), 3).double(), torch.tensor([1, 2, 3, 3])
    nn.init.normal_(model.below_top, std=0.1)
    logits = torch.tensor([2.0, -1, 0.5, math.log(1e-8)], dtype=torch.float64)
    assert model.seen[0] == 1
    expected = model.seen[position - 1] * logits.sigmoid()
    torch.testing.assert_close(
        model(logits, position=position).sigmoid(), expected, atol=0, rtol=1e-12
    )

    def of(logits, below_top):
        state = {"below_top": below_top}
        return torch.func.functional_call(model, state, logits, {"position": position})

    assert torch.autograd.gradcheck(of, (logits.requires_grad_(), model.below_top))


def test_esmm_around_pal_recovers_every_rate():
    """Soft labels stand for endless rows. The better ad is mostly on top, as in a real log."""
    ctr, cvr, seen = map(torch.tensor, ([0.4, 0.2], [0.2, 0.5], [1, 0.5]))
    ad, position, rows = map(torch.tensor, ([0, 0, 1, 1], [1, 2, 1, 2], [4, 1, 1, 4]))
    click = seen[position - 1] * ctr[ad]
    model = ESMM(PAL(nn.Embedding(2, 1), 2), nn.Embedding(2, 1))
    labels = click, click * cvr[ad]
    descend(
        model, lambda: esmm_loss(*model(ad, position=position), *labels, sample_weight=rows), 500
    )
    served = model(torch.arange(2))
    found = served.pctr, served.pcvr, model.ctr_tower.seen
    torch.testing.assert_close(found, (ctr, cvr, seen), atol=0.005, rtol=0)


def test_heads_train_under_mixed_precision():
    model = ESMM(PAL(nn.Linear(2, 1), 2), nn.Linear(2, 1))
    nn.init.constant_(model.ctr_tower.tower.bias, math.log(1e-8))
    with torch.autocast("cpu", torch.bfloat16):
        output = model(torch.zeros(2, 2), position=torch.tensor([1, 2]))
        esmm_loss(*output, torch.ones(2), torch.ones(2)).backward()
    assert output.pctr.tolist() == pytest.approx((1e-8 * model.ctr_tower.seen).tolist(), rel=0.1)
    assert all(p.grad.isfinite().all() for p in model.parameters())
    assert model.ctr_tower.tower.bias.grad.item() == pytest.approx(-2, rel=0.01)


def test_pal_cannot_be_trained_without_positions_by_mistake():
    with pytest.raises(ValueError, match=r"needs position= to train"):
        PAL(nn.Identity(), 2)(torch.zeros(1))


@pytest.mark.parametrize("bad", [0, 4, -1, 1.5, math.nan])
def test_a_position_out_of_range_is_refused(bad):
    with pytest.raises(ValueError, match=f"^position: row 1 is {bad}; .* from 1 to 3"):
        PAL(nn.Identity(), 3)(torch.zeros(2), position=torch.tensor([1, bad]))


def test_pal_of_one_position_changes_nothing():
    logits = torch.randn(3)
    assert torch.equal(PAL(nn.Identity(), 1)(logits, position=torch.ones(3)), logits)


def test_bad_towers_are_named():
    with pytest.raises(TypeError, match=r"^cvr_tower must be a torch\.nn\.Module"):
        ESMM(nn.Identity(), lambda x: x)
    with pytest.raises(ValueError, match=r"^cvr_tower's output must be one column"):
        ESMM(nn.Linear(2, 1), nn.Linear(2, 2))(torch.zeros(3, 2))
    with pytest.raises(ValueError, match=r"^positions"):
        PAL(nn.Identity(), 0)


def test_the_prior_correction_is_the_librarys():
    scores = torch.tensor([1e-8, 0.05, 0.9], dtype=torch.float64)
    layer = PriorCorrectionLayer(0.025)
    expected = tr.PriorCorrection(0.025).predict(scores)
    assert layer(scores.logit()).sigmoid().tolist() == pytest.approx(expected, rel=1e-6, abs=0)
    assert not list(layer.parameters())
    assert layer(torch.zeros(3, 1)).shape == (3, 1)
    assert torch.autograd.gradcheck(layer, scores.requires_grad_())


def test_the_prior_correction_can_be_learned():
    scores, layer = torch.tensor([0.2, 0.5, 0.9]), PriorCorrectionLayer(trainable=True)
    labels = torch.from_numpy(tr.PriorCorrection(0.25).predict(scores))
    descend(layer, lambda: log_loss(layer(scores.logit()), labels))
    assert layer.negative_rate == pytest.approx(0.25, rel=1e-3)


@pytest.mark.parametrize("rate", [0, -1, math.inf, math.nan])
def test_an_impossible_negative_rate_is_refused(rate):
    with pytest.raises(ValueError, match=r"^negative_rate"):
        PriorCorrectionLayer(rate)
