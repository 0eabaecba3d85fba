"""`truerate compare`: several scores on the same rows."""

from collections.abc import Sequence
from dataclasses import asdict

from .. import comparison
from .logs import Key, Log, Rate, blaming, gathered, outcome_roles, roles
from .options import Outcome, Reading


def compare(
    logs: Sequence[str],
    scores: Sequence[str],
    *,
    outcome: Outcome,
    groups: Sequence[str],
    as_json: bool,
    reading: Reading,
) -> None:
    if len(set(scores)) < 2:
        raise ValueError("give --score twice or more, with different columns")
    rates, keys = [(name, Rate()) for name in scores], [(name, Key()) for name in groups]
    log = Log(logs, roles([*outcome_roles(outcome, scores[0]), *rates, *keys]), reading)
    with log.batches("Reading") as stream:
        batches = list(stream)
    challengers = {f"scores[{i}]": name for i, name in enumerate(dict.fromkeys(scores))}
    with blaming(batches, outcome.columns(scores[0], groups) | challengers):
        found = comparison.compare(
            gathered(batches), **asdict(outcome), scores=scores, group=groups
        )
    print(found.to_json() if as_json else found)
