"""What a built-in kernel is built from: its class, and the macros before its source."""
