"""Contours, the region hierarchy and local regions. Each module works alone on arrays."""
