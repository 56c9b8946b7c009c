"""Tensor dumps: read them, compare them, and recognise their layout."""
