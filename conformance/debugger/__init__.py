"""Check an index formula, and show a saved failure on a map."""
