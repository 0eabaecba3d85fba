"""`evaluate`, `fit` and `apply` for Spark DataFrames. Spark moves the rows, and truerate's kernels
run inside its tasks, so truerate must be installed on the executors too."""

from .._extras import needs_extra

with needs_extra("spark"):
    from ._apply import apply
    from ._evaluate import evaluate
    from ._fit import fit

__all__ = ["apply", "evaluate", "fit"]
