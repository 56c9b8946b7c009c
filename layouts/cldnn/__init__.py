"""What clDNN itself does: its host API, where that departs from the truth, and its JIT macros."""
