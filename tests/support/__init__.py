"""What the suites share: logs, containers, the table of public callables, and comparisons."""
