"""Folders: finding photos, storing work as it is done, resuming, and spreading it over workers."""
