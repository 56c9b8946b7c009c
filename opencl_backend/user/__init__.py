"""Build and launch a user's kernel on a device."""
