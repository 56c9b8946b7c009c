"""ggml's block types: their sizes, their values, and valid blocks to test with.

Only the gguf package knows how a block is encoded. What is needed beyond its decoder is found by trying that.
"""

import functools
import importlib.util
import math
import re
from typing import Any

import numpy as np

from clref.conformance.core.allocation import random_bytes
from clref.layouts.block_type import BlockType
from clref.layouts.dtypes import F16, Array
from clref.layouts.errors import InputError, unknown

_NAME = re.compile(r"[it]?q\d_\w+|(mx|nv)fp\d")
_STOCK = 1024
"""Blocks of each type and kind. A kernel that reads a wrong block seldom meets the same bytes there."""
_SMALLEST, _LARGEST = 1 / 16, 4.0
"""The bounds of a block's largest value. No block is then lost in the rounding of the others."""
_MOST_ROUNDS = 2000


def find_block_type(name: object) -> BlockType | None:
    """None unless the name is spelt as those of block types are."""
    if not isinstance(name, str) or not _NAME.fullmatch(name := name.strip().lower()):
        return None
    if not importlib.util.find_spec("gguf"):
        raise InputError(f'{name} needs the package gguf; install it with: pip install "clref[ggml]"')
    if name not in block_types():
        raise unknown("block type that gguf can decode", name, block_types())
    return block_types()[name]


@functools.cache
def block_types() -> dict[str, BlockType]:
    found = {}
    for code, (values, size_bytes) in _gguf().GGML_QUANT_SIZES.items():
        block = BlockType(code.name.lower(), values, size_bytes)
        if values > 1 and _has_decoder(block):
            found[block.name] = block
    return found


def decode(block: BlockType, raw: Array) -> Array:
    """The values as f32. The last axis of `raw` holds the bytes of whole blocks."""
    code, blocks = _gguf().GGMLQuantizationType[block.name.upper()], raw.reshape(1, -1)
    with np.errstate(all="ignore"):
        values: Array = _gguf().dequantize(np.ascontiguousarray(blocks), code)
    return values.reshape(*raw.shape[:-1], -1)


def random_blocks(
    random: np.random.Generator, block: BlockType, shape: tuple[int, ...], are_round: bool
) -> Array:
    """Bytes of this shape. Round blocks have so few significant bits that sums of them are exact in f32."""
    stock = _stock(block, are_round)
    return stock[random.integers(0, len(stock), math.prod(shape) // block.size_bytes)].reshape(shape)


def _gguf() -> Any:
    return importlib.import_module("gguf")


def _has_decoder(block: BlockType) -> bool:
    try:
        decode(block, np.zeros(block.size_bytes, np.uint8))
    except NotImplementedError:
        return False
    return True


@functools.cache
def _stock(block: BlockType, are_round: bool) -> Array:
    """Random bytes, with their scales set where those are known, and kept if their values are moderate."""
    random, found = np.random.default_rng(0), np.zeros((0, block.size_bytes), np.uint8)
    scales = _half_scales(block)
    for _ in range(_MOST_ROUNDS):
        raw = random_bytes(random, _STOCK * block.size_bytes).reshape(_STOCK, -1)
        if scales:
            _set_scales(block, raw, scales, random, are_round)
        values = decode(block, raw)
        sizes = np.abs(values).max(axis=1)
        is_kept = (sizes >= _SMALLEST) & (sizes <= _LARGEST)
        if are_round and not scales:
            is_kept[is_kept] = ~(values[is_kept] % 2**-12).any(axis=1)
        found = np.concatenate([found, raw[is_kept]])
        if len(found) >= _STOCK:
            return found[:_STOCK]
    raise InputError(f'too few random blocks of {block} are valid; give dtype = "u8", and make the bytes')


def _half_scales(block: BlockType) -> list[int]:
    """Where a block has scales of f16, counted in halves. A NaN there, and only there, spoils its values."""
    if block.size_bytes % 2:
        return []
    trials = np.diag(np.full(block.size_bytes // 2, np.nan, np.float16))
    return np.flatnonzero(np.isnan(decode(block, trials.view(np.uint8))).any(axis=1)).tolist()


def _set_scales(
    block: BlockType, raw: Array, scales: list[int], random: np.random.Generator, are_round: bool
) -> None:
    halves, shape = raw.view(np.float16), (len(raw), len(scales))
    halves[:, scales] = 1
    unit = 2.0 ** -math.ceil(math.log2(np.abs(decode(block, raw)).max()))
    exponents = random.integers(-1, 2, shape, endpoint=True) if are_round else random.uniform(-2, 2, shape)
    # Many GPUs flush subnormal halves to zero.
    sizes = np.maximum(unit * 2.0**exponents, F16.least_normal)
    halves[:, scales] = sizes * random.choice([-1, 1], shape)
