"""How near each calibrator comes to the true rates: `python -m benches.accuracy --help`."""
