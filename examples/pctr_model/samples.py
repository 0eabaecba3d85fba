"""Labelled samples from the impression log and the click log."""

import pandas as pd

# A request shows several ads, so its id alone would give one ad's click to them all.
SLOT = ["request_id", "position"]


def join(impressions: pd.DataFrame, clicks: pd.DataFrame) -> pd.DataFrame:
    """The impressions, in order, with `click` and `click_time`. A repeated click counts once."""
    first = clicks.groupby(SLOT)["time"].min().rename("click_time").reset_index()
    samples = impressions.merge(first, how="left", on=SLOT, validate="one_to_one")
    return samples.assign(click=samples["click_time"].notna())
