"""The fault trials, the examples and the memory check of benches/, at small sizes."""

import re

from support.process import run_module


def test_faults_leave_a_whole_model_and_every_count():
    found = dict(
        line.split(": ") for line in run_module("benches.faults", "--times=3", "--stride=5")
    )
    assert len(found) == 12 and all(found.values())
    # The faults fell on both sides of the moment at which a release shows.
    for fault in ("killed at each step", "no space at each step", "limited file size"):
        for action in ("publish", "refit"):
            assert re.fullmatch(r"\d+ new, \d+ old", found[f"{action}, {fault}"])


def test_both_workers_of_the_bidder_follow_releases_and_a_rollback():
    assert "releases and rollbacks: 3" in run_module("benches.bidder", "--releases=3", "--rate=100")


def test_publishing_does_not_keep_models():
    """Keeping them would take 100 MB."""
    _, local, watched = run_module("benches.publishes", "--local=20000", "--watched=30")
    assert float(re.search(r"([\d.]+) MB", local)[1]) < 10
    assert "5 entries left" in watched


def test_the_loop_gains_even_in_a_thin_week(tmp_path):
    """With a twentieth of the rows and two refits a day, it gains less than in the full week."""
    options = ("--days=6", "--rows-per-day=240000", "--every=12", "--plot", tmp_path / "week.png")
    assert float(run_module("examples.week", *options)[-1].split()[-1]) < 0.8
    assert (tmp_path / "week.png").stat().st_size
