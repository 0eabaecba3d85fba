"""A bidder that calibrates each request's candidates with the live model of a directory.

    pip install ".[prometheus]" fastapi gunicorn uvicorn-worker
    python examples/week.py --directory models --days 1
    MODELS=models gunicorn --config examples/bidder.conf.py
    curl 127.0.0.1:8000/bid --json '{"media": 7, "formats": [0, 3], "scores": [0.004, 0.006],
                                     "bids": [1.5, 0.9]}'

The model has the integer fields `media` and `format`. Both workers follow whatever `truerate refit`
or `truerate rollback` does to the directory.
"""

import os
from typing import Annotated

from fastapi import FastAPI, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from pydantic import BaseModel, Field

import truerate as tr
from truerate.auction import ecpm
from truerate.prometheus import Collector

MOST_CANDIDATES = 1000

# This runs once, before gunicorn forks. Each worker then watches for itself.
store = tr.CalibratorStore.from_directory(os.environ["MODELS"])
REGISTRY.register(Collector(store=store, monitor=os.environ["MODELS"]))
app = FastAPI()


class Auction(BaseModel):
    """One ad slot, and for each candidate its format, its raw score and its bid for a click."""

    media: int
    formats: list[int] = Field(max_length=MOST_CANDIDATES)
    scores: list[float] = Field(min_length=1, max_length=MOST_CANDIDATES)
    bids: list[Annotated[float, Field(ge=0, le=1e6)]] = Field(max_length=MOST_CANDIDATES)


class Winner(BaseModel):
    """Log both scores: `refit` learns from the raw one, and `monitor` watches the served one."""

    candidate: int
    raw_score: float
    served_score: float
    ecpm: float
    version: int
    worker: int


@app.post("/bid")
async def bid(auction: Auction) -> Winner:
    if len(auction.bids) != len(auction.scores):
        raise HTTPException(422, "each candidate needs one score and one bid")
    # A snapshot, so that the version that is logged is the one that priced the request.
    model = store.snapshot()
    try:
        rates = model.predict(auction.scores, {"media": auction.media, "format": auction.formats})
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    ecpms = ecpm(auction.bids, rates)
    best = int(ecpms.argmax())
    return Winner(
        candidate=best,
        raw_score=auction.scores[best],
        served_score=rates[best],
        ecpm=ecpms[best],
        version=model.version,
        worker=os.getpid(),
    )


@app.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
