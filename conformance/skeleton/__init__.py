"""`clref init`: a spec and a truth file to start from."""
