"""Whole networks, compared between the engines layer by layer."""
