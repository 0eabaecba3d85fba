"""Names for what the public signatures accept."""

from datetime import timedelta
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# The containers that are accepted share no static type.
Column: TypeAlias = Any
"""A list; a NumPy, pandas, Polars or Arrow column; or a CPU tensor."""
Frame: TypeAlias = Any
"""A mapping of names to columns; a pandas, Polars or Arrow table; or a structured array."""
Segments: TypeAlias = Any
"""One `Column` of keys, or a `Frame` of them."""
Times: TypeAlias = Any
"""A `Column` of datetimes or of epoch seconds, or one such time for every row."""
Duration: TypeAlias = timedelta | np.timedelta64 | str
"""A length of time; as text, such as "90m", "24h" or "7d"."""

Floats: TypeAlias = NDArray[np.floating[Any]]
Path: TypeAlias = str | PathLike[str]
