"""Write the page that report.png shows, from a simulated log. To take the picture again:

python docs/images/report.py /tmp/report.html
chromium --headless --hide-scrollbars --window-size=1080,754 \
    --screenshot=docs/images/report.png /tmp/report.html
"""

import sys

import numpy as np

import truerate as tr
from truerate.datasets import simulate_ad_log

MEDIA = ["news", "video", "games", "weather", "sport", "recipes", "travel", "finance", "music"]
FORMATS = ["banner", "native", "rewarded"]


def main(path: str) -> None:
    log = dict(simulate_ad_log(1_000_000, media=len(MEDIA), formats=len(FORMATS), seed=3))
    log |= {"media": np.take(MEDIA, log["media"]), "format": np.take(FORMATS, log["format"])}
    report = tr.evaluate(
        log, label="click", score="pctr", group="user", segments=["media", "format"]
    )
    report.to_html(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
