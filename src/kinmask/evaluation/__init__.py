"""Scores against true masks, and their plots."""
