"""What an adapter hands to the harness."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benches.data import Log


@dataclass(frozen=True)
class Run:
    """A call with its inputs prepared. Only `call` is timed."""

    call: Callable[[], Any]
    #: Turns the result into a number, an array or a dict of them, alike for all contenders.
    answer: Callable[[Any], Any] = lambda result: result


Adapter = Callable[[Log], Run]
