"""Packets, and where steps run and keep them."""
