"""The command line: arguments become settings, and settings go to a stage."""
