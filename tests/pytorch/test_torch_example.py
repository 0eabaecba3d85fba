"""examples/pctr_model, at a small size."""

import numpy as np
import pandas as pd
import pytest
import torch

import truerate as tr
from examples.pctr_model import __main__ as example
from examples.pctr_model.features import HISTORY_LENGTH, co_occurrence_vectors
from examples.pctr_model.funnel import CANDIDATES, RECALLED, Funnel, Request
from examples.pctr_model.model import CROSSINGS, SIZE, ClickModel, Sequence
from examples.pctr_model.training import score, train


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def data():
    return example.prepare(6000, seed=0)


def untrained(data, crossing="dcnv2"):
    sizes = data.features.sizes
    vectors = torch.zeros(sizes["creative"], SIZE)
    return ClickModel(sizes, vectors, crossing=crossing, positions=4, base_rate=0.05).eval()


def test_the_join_gives_each_impression_its_own_click_once(data):
    for name in ("request_id", "position", "click", "spend", "creative"):
        np.testing.assert_array_equal(data.samples[name], data.log.samples[name])


def test_a_history_holds_the_users_earlier_clicks_only(data):
    clicks = data.samples[data.samples["click"]].sort_values("click_time", ascending=False)
    rows = pd.concat([clicks[::40], data.samples[::500]])
    inputs, lengths = data.inputs(rows), []
    for row, clicked, is_click in zip(
        rows.itertuples(), inputs["clicked_creative"], inputs["is_click"], strict=True
    ):
        earlier = clicks[(clicks["user"] == row.user) & (clicks["click_time"] < row.time)]
        assert clicked[is_click].tolist() == earlier["creative"].tolist()[:HISTORY_LENGTH]
        lengths.append(len(earlier))
    assert min(lengths) == 0 < max(lengths)


def test_padding_does_not_count():
    layer, clicked, candidate = Sequence().eval(), torch.randn(2, 3, SIZE), torch.randn(2, SIZE)
    pooled = layer(clicked, torch.tensor([[True, False, False], [False] * 3]), candidate)
    torch.testing.assert_close(
        pooled[:1], layer(clicked[:1, :1], torch.tensor([[True]]), candidate[:1])
    )
    assert not pooled[1].any()


def test_creatives_that_are_clicked_together_are_alike():
    user = np.repeat(np.arange(200), 2)
    vectors = co_occurrence_vectors(user, np.arange(400) % 4, count=5, size=SIZE)
    assert vectors[0] @ vectors[1] > 0 > vectors[0] @ vectors[2]


@pytest.mark.parametrize("crossing", CROSSINGS)
def test_every_part_of_the_model_learns(data, crossing):
    rows, model = data.samples[-1000:], untrained(data, crossing)
    batch = data.inputs(rows) | {
        k: torch.tensor(rows[k].values) for k in ("position", "click", "play")
    }
    before = tr.auc(rows["click"], score(model, batch))
    train(model, batch, epochs=10)
    assert tr.auc(rows["click"], score(model, batch)) > before + 0.1
    assert all(
        p.grad.any() for n, p in model.named_parameters() if p.requires_grad and "bias" not in n
    )


def test_the_funnel_narrows_to_the_highest_bids_and_never_charges_more(data):
    model, store = untrained(data), tr.CalibratorStore(tr.PriorCorrection(0.5))
    funnel = Funnel(data.features, data.samples, model, store, slots=4)
    request = Request(7, 0, data.samples["time"].to_numpy()[0])
    recalled = funnel.recall(request)
    ads = funnel.pre_rank(request, recalled)
    assert (len(recalled), len(ads)) == (RECALLED, CANDIDATES)
    assert set(ads) < set(recalled) < set(funnel.live_ads(request)) < set(range(2000))
    pctr = store.predict(score(model, data.features.batch(request.user, ads, *request[1:])))
    winners = funnel.serve(request)
    assert winners["ad"].tolist() == ads[np.argsort(-pctr * data.log.ads["bid"][ads])[:4]].tolist()
    assert winners["charge"].between(0, winners["bid"], inclusive="right").all()


def test_the_command_runs_and_releases(tmp_path, capsys):
    example.main(["--requests=6000", "--epochs=1", "--serve=5", f"--directory={tmp_path}"])
    assert "PCOC of the winners" in capsys.readouterr().out
    assert tr.ModelDirectory(tmp_path).load().fields == ("media", "category", "ad")
