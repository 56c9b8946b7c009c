"""What things are: data types, formats, layouts and op descriptors. NumPy only."""
