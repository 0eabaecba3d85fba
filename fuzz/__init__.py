"""Fuzzers of the readers of files and of Arrow columns. `make fuzz` runs them."""
