"""Ratios of clref's speed to a peer's, timed in the same run. Run `python -m benchmarks --help`."""
