"""OpenCL C's built-in functions, as tables."""
