"""`clref check`: the built-in kernels against the reference."""
