"""Reading logs. Every command reads through `Log`, and nothing else opens one."""

from .batch import Batch, blaming, gathered
from .columns import Key, Number, Rate, Role, Time, outcome_roles, roles, timed_roles
from .log import Log

__all__ = [
    "Batch",
    "Key",
    "Log",
    "Number",
    "Rate",
    "Role",
    "Time",
    "blaming",
    "gathered",
    "outcome_roles",
    "roles",
    "timed_roles",
]
