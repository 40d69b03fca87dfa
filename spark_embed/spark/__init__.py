"""Everything that runs on, or talks to, Spark."""
