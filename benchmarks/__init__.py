"""Commands that measure quality, speed and memory: `python -m benchmarks.<name>`."""
