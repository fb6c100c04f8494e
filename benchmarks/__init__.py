"""id3sql timed beside the usual alternatives. Run `python -m benchmarks --help`."""
