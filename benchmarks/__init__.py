"""Every interface timed beside its peer: `python -m benchmarks --help`."""
