"""Freezing and replay."""

import copy

import pytest
import torch
from torch import nn

from truerate.torch import Replay, freeze_all_but_embeddings

HOURS = torch.arange(24).repeat(5)
YESTERDAY = {"hour": HOURS, "twice": torch.stack([HOURS, HOURS], 1)}


def fresh(rows):
    return {"hour": torch.full((rows,), -1), "twice": torch.full((rows, 2), -1)}


@pytest.mark.parametrize("table", [nn.Embedding, nn.EmbeddingBag])
def test_only_embeddings_change_even_under_an_older_optimiser(table):
    model = nn.Sequential(table(5, 2), nn.Flatten(), nn.BatchNorm1d(2), nn.Linear(2, 1))
    keys = torch.tensor([[0], [1], [3]])
    optimiser = torch.optim.AdamW(model.parameters(), 0.1)
    model(keys).square().sum().backward()
    before = copy.deepcopy(model.state_dict())
    [learning] = freeze_all_but_embeddings(model)
    assert learning is model[0].weight
    model.train()(keys).square().sum().backward()
    optimiser.step()
    assert [k for k, v in model.state_dict().items() if not torch.equal(v, before[k])] == [
        "0.weight"
    ]


def test_a_frozen_embedding_stays_frozen_and_a_shared_one_is_listed_once():
    pretrained, first, second = (nn.Embedding(2, 2) for _ in range(3))
    pretrained.requires_grad_(False)
    second.weight = first.weight
    assert len(freeze_all_but_embeddings(nn.ModuleList([pretrained, first, second]))) == 1
    assert not pretrained.weight.requires_grad


def test_a_model_without_embeddings_is_refused_and_left_alone():
    model = nn.Linear(2, 1)
    with pytest.raises(ValueError, match="nothing would learn"):
        freeze_all_but_embeddings(model)
    assert model.weight.requires_grad


@pytest.mark.parametrize("hour", [0, 13, 23])
def test_replay_adds_whole_rows_from_this_hour_on(hour):
    mixed = Replay(YESTERDAY, HOURS, ratio=2).mix(fresh(500), hour)
    assert mixed["hour"][:500].tolist() == [-1] * 500
    assert len(mixed["hour"]) == 1500
    assert set(mixed["hour"][500:].tolist()) == set(range(hour, 24))
    assert (mixed["twice"] == mixed["hour"][:, None]).all()


def test_small_batches_keep_the_ratio():
    replay = Replay(YESTERDAY, HOURS, ratio=0.25)
    assert sum(len(replay.mix(fresh(1), 0)["hour"]) for _ in range(100)) == 125


def test_the_seed_decides_the_rows():
    first, again, other = (Replay(YESTERDAY, HOURS, seed=s).mix(fresh(50), 0) for s in (1, 1, 2))
    assert torch.equal(first["hour"], again["hour"])
    assert not torch.equal(first["hour"], other["hour"])


def test_nothing_is_added_once_yesterday_has_run_out():
    assert len(Replay(YESTERDAY, HOURS // 2).mix(fresh(4), 12)["hour"]) == 4


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("hour: row 23 is 24", lambda: Replay(YESTERDAY, HOURS + 1)),
        ("hour has 3 rows", lambda: Replay(YESTERDAY, HOURS[:3])),
        ("ratio", lambda: Replay(YESTERDAY, HOURS, ratio=-1)),
        ("yesterday must map", lambda: Replay({"hour": [1]}, HOURS)),
        ("yesterday must hold", lambda: Replay(YESTERDAY | {"short": HOURS[:3]}, HOURS)),
        ("hour must be at most 23", lambda: Replay(YESTERDAY, HOURS).mix(fresh(1), 24)),
        ("yesterday lacks", lambda: Replay(YESTERDAY, HOURS).mix({"new": HOURS}, 0)),
    ],
)
def test_bad_input_to_replay(message, call):
    with pytest.raises((TypeError, ValueError), match=f"^{message}"):
        call()
