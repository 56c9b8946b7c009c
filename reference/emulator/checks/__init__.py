"""What the emulator watches for while a kernel runs."""
