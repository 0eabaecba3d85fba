"""What the pieces of `truerate.torch` achieve: `python -m benches.training --help`."""
