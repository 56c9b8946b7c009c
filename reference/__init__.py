"""What the answer is: packing and every primitive, in pure NumPy."""
