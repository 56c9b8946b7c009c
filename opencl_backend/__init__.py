"""How a device computes it: devices, memory, the kernel selector and the kernels."""
