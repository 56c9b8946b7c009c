"""A user's description of their kernel, and the cases that follow from it."""
