"""Seeded simulators of ad logs, which know the true rate behind every click."""

from .ad_log import simulate_ad_log
from .auction_log import simulate_auction_log

__all__ = ["simulate_ad_log", "simulate_auction_log"]
