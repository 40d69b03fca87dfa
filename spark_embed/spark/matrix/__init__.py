"""Counts, PMI, SVD and GloVe, on a sparse block matrix."""
