"""The tables of output folders, to and from packets."""
