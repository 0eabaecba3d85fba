"""Seeded simulators of ad logs, which know the true rate behind every click."""

from .ad_log import simulate_ad_log

__all__ = ["simulate_ad_log"]
