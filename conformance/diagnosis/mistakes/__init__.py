"""Known mistakes, which are simulated to see whether one gives the kernel's output."""
