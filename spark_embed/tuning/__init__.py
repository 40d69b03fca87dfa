"""Searching for the settings that score best on held-out events or on question files."""
