"""Models, losses and the one tile that they share; replicas and their merge."""
