"""What every layer needs of the machine: files, encodings, limits, a cache and worker processes."""
