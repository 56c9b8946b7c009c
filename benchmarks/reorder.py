"""reorder on a GPU, beside a device copy of as many bytes and beside PyTorch."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.bench import Bench, Row, require_same
from clref import Layout, pack
from clref.layouts.dtypes import Array
from clref.reference.conversion import convert

FORMATS = ("byxf", "yxfb", "b_fs_yx_fsv16", "fs_b_yx_fsv32", "bs_fs_yx_bsv16_fsv16")
# About 200 MB in each type.
_SHAPES = {"f32": "64x256x56x56", "f16": "128x256x56x56", "i8": "256x256x56x56"}
_F32 = _SHAPES["f32"]

# Source, target, and whether the way back is timed too.
PAIRS = [
    *(
        (f"{dtype}:bfyx:{shape}", f"{dtype}:{name}:{shape}", True)
        for dtype, shape in _SHAPES.items()
        for name in FORMATS
    ),
    *(
        (f"{dtype}:b_fs_yx_fsv16:{shape}", f"{dtype}:b_fs_yx_fsv32:{shape}", False)
        for dtype, shape in _SHAPES.items()
    ),
    (f"f32:bfyx:{_F32}", f"f16:bfyx:{_F32}", False),
    (f"f32:bfyx:{_F32}", f"f16:b_fs_yx_fsv16:{_F32}", False),
    (f"f32:bfyx:{_F32}", f"bin:b_fs_yx_32fp:{_F32}", False),
    ("f32:bfyx:320x3x224x224", "f32:byxf:320x3x224x224", True),
    ("f32:bfyx:64x3x224x224", "f32:b_fs_yx_fsv16:64x3x224x224", False),
    ("f32:bfyx:960x17x56x56", "f32:byxf:960x17x56x56", True),
    ("f32:bfyx:512x17x56x56", "f32:b_fs_yx_fsv16:512x17x56x56", True),
    ("f32:bfyx:176x96x55x55", "f32:byxf:176x96x55x55", True),
    ("f32:bfyx:176x96x55x55", "f32:b_fs_yx_fsv16:176x96x55x55", True),
    (f"f32:bfyx:{_F32}", f"f32:b_fs_yx_fsv16:{_F32}:y=1,x=1", True),
    (f"f32:bfyx:{_F32}", f"f32:bfyx:{_F32}:y=1,x=1", False),
    (f"f32:bfyx:{_F32}:y=1,x=1", f"f32:byxf:{_F32}", True),
]


def run(bench: Bench) -> Iterator[Row]:
    return _beside_copy(bench, "reorder", PAIRS)


def beyond_32_bits(bench: Bench) -> Iterator[Row]:
    shape = "2x352x1800x1800"
    return _beside_copy(bench, "reorder_huge", [(f"i8:bfyx:{shape}", f"i8:b_fs_yx_fsv16:{shape}", False)])


def _beside_copy(bench: Bench, family: str, pairs: list[tuple[str, str, bool]]) -> Iterator[Row]:
    copy_seconds = functools.cache(bench.copy_seconds)
    for source, target, ours in timed_pairs(bench, pairs):
        theirs = copy_seconds(source.size_bytes + target.size_bytes)
        yield Row(family, f"{source} -> {target}", "device copy", ours, theirs)


def beside_torch(bench: Bench) -> Iterator[Row]:
    pairs = [(f"f32:bfyx:{_F32}", f"f32:{name}:{_F32}", False) for name in FORMATS]
    for source, target, ours in timed_pairs(bench, pairs):
        array = bench.random(source)
        held, permute = bench.on_torch(array), _torch_reorder(target)
        require_same(
            permute(held).cpu().numpy().ravel().view(np.uint8), pack(array, target), "PyTorch's reorder"
        )
        for peer, function in (("PyTorch eager", permute), ("torch.compile", bench.compiled(permute))):
            theirs = bench.torch_seconds(functools.partial(function, held))
            yield Row("reorder_torch", f"{source} -> {target}", peer, ours, theirs)


def timed_pairs(bench: Bench, pairs: list[tuple[str, str, bool]]) -> Iterator[tuple[Layout, Layout, float]]:
    """The time of each reorder, after its whole buffer has matched the reference's."""
    values: Callable[[Layout], Array] = functools.lru_cache(1)(bench.random)
    for first, second, both_ways in pairs:
        ends = [Layout.parse(first), Layout.parse(second)]
        buffers = {end: pack(convert(values(ends[0]), end.dtype), end) for end in ends}
        for source, target in [ends, ends[::-1]] if both_ways else [ends]:
            tensor = bench.engine.from_bytes(buffers[source], source)
            result = bench.engine.reorder(tensor, output=target)
            require_same(result.raw(), buffers[target], f"reorder into {target}")
            again = functools.partial(bench.engine.reorder, tensor, output=result)
            yield source, target, bench.seconds(again)


def _torch_reorder(target: Layout) -> Callable[[Any], Any]:
    """From bfyx, for shapes that fill their blocks: split the axes into digits, and permute those."""
    places = [place for line in target.format.lines.values() for place in line]
    split, order = [target.radices[place] for place in places], np.argsort(places).tolist()
    return lambda tensor: tensor.view(split).permute(order).contiguous()
