"""OpenCL C, run in NumPy: all work-items go through a kernel together, as one axis of an array."""
