"""Counting cells, and the two ways to factorize them."""
