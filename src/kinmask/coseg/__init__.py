"""Cosegmentation: Predicting Partners (Jain and Grauman) and its extensions."""
