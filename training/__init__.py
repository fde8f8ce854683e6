"""Seeded commands that rebuild the learned files: `python -m training.<name>`."""
