"""A vector for each document, on Spark."""
