"""Benchmarks of scaleprep beside its peers. Run `python -m bench --help`."""
