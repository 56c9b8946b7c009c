"""The things that can run a case."""
