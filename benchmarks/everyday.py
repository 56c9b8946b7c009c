"""activation, eltwise, pooling and softmax on a GPU, beside a device copy of as many bytes."""

import functools
import itertools
from collections.abc import Iterator

from benchmarks.bench import Bench, Row
from clref import Layout
from clref.layouts.ops.elementwise import Activation, Eltwise
from clref.layouts.ops.pooling import Pooling
from clref.layouts.ops.reductions import Softmax
from clref.layouts.problem import Op

FORMATS = ("bfyx", "b_fs_yx_fsv16")
LARGE = "64x256x56x56"
# Other tensors, on which only the first work of each op runs.
VARIANTS = (("f16", LARGE), ("f32", "128x90x55x55"), ("f32", f"{LARGE}:y=1,x=1"))
# An op, and for each input after the first whether it has one value per feature.
WORK: tuple[tuple[str, Op, tuple[bool, ...]], ...] = (
    ("relu", Activation("relu"), ()),
    ("per-channel relu", Activation("relu_negative_slope"), (True,)),
    ("sigmoid", Activation("sigmoid"), ()),
    ("tanh", Activation("tanh"), ()),
    ("sum", Eltwise("sum"), (False,)),
    ("prod by feature", Eltwise("prod"), (True,)),
    ("max 3x3 stride 2", Pooling(size=(3, 3), stride=(2, 2)), ()),
    ("max 2x2 stride 2", Pooling(size=(2, 2), stride=(2, 2)), ()),
    ("average 3x3 stride 1", Pooling(mode="average", size=(3, 3), input_offset=(-1, -1)), ()),
    ("over f", Softmax(axes="f"), ()),
    ("over x", Softmax(axes="x"), ()),
    ("over yx", Softmax(axes="yx"), ()),
    ("over fyx", Softmax(), ()),
)


def run(bench: Bench) -> Iterator[Row]:
    """The copy moves the bytes of the logical inputs and output, so padding and spare lanes earn nothing."""
    copy_seconds = functools.cache(bench.copy_seconds)
    for _, works in itertools.groupby(WORK, lambda work: work[1].name):
        for place, (label, op, others) in enumerate(works):
            tensors = [("f32", LARGE), *(VARIANTS if place == 0 else ())]
            for (dtype, shape), format in itertools.product(tensors, FORMATS):
                main = Layout.parse(f"{dtype}:{format}:{shape}")
                per_feature = Layout(dtype, "bfyx", {"f": main.extent("f")})
                layouts = [main, *(per_feature if each else main for each in others)]
                roles = dict(zip(op.role_names(len(layouts)), layouts, strict=False))
                output = main.replace(shape=op.output_shape(roles))
                inputs = {role: (bench.random(layout), layout) for role, layout in roles.items()}
                ours, _ = bench.time_op(op, inputs, output, [role for role in roles if roles[role] == main])
                moved = sum(layout.count for layout in (*layouts, output)) * main.dtype.size_bytes
                yield Row(op.name, f"{op.name} {label} {main}", "device copy", ours, copy_seconds(moved))
