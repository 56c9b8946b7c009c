"""Offsets explained, index formulas checked and buffers drawn."""
