"""Using trained vectors. Nothing here starts a JVM."""
