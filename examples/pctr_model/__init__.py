"""A click model from raw logs to the auction: `python -m examples.pctr_model --help`."""
