"""OpenCL runtimes and their devices: finding, probing and opening them, memory and programs."""
