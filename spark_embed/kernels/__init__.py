"""Numerical code: arrays in, arrays out. Nothing here knows about Spark."""
