"""What all methods share: writing, aligning, continuing and applying a model."""
