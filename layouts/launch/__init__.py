"""A user's kernel as plain data: its source, its buffers and its launches."""
