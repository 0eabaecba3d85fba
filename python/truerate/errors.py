"""The exceptions and warnings of truerate. Bad input is a plain `ValueError` or `TypeError`."""


class NotFittedError(ValueError, AttributeError):
    """A calibrator was used before it had seen a row with weight."""


class ModelFileError(ValueError):
    """A file is damaged, truncated, too new, or not a truerate file."""


class UndefinedMetricWarning(UserWarning):
    """A metric is NaN, because the rows do not define it."""


class MissingGroupWarning(UserWarning):
    """Rows without a group were left out."""


class ExperimentWarning(UserWarning):
    """An experiment's arms differ in more than the treatment, so its lift may mislead."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached its optimum."""


def not_fitted(owner: object) -> NotFittedError:
    """The error for using `owner` before its fit."""
    return NotFittedError(f"this {type(owner).__name__} has seen no rows yet; call fit first")
