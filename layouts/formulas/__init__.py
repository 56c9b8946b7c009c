"""The one parser and evaluator of C expressions."""
