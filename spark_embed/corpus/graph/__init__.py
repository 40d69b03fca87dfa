"""Graphs: edges to random walks, which are then documents like any other."""
