"""Strided copies."""

from clref.layouts.dtypes import Array


def copy_into(target: Array, source: Array) -> None:
    target[...] = source
