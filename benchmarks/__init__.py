"""Time, memory and independent scores. `python -m benchmarks --help` says how to run them."""
