"""Charts of what truerate measured and fitted. Each draws on `ax`, or on a new figure, and returns
the axes. This needs the `plot` extra.
"""

from .._extras import needs_extra

with needs_extra("plot"):
    import matplotlib  # noqa: F401

from ._curve import curve
from ._reliability import reliability
from ._segments import pcoc_by_segment, pcoc_by_size

__all__ = ["curve", "pcoc_by_segment", "pcoc_by_size", "reliability"]
