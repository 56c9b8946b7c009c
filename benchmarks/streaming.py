"""Ops that do little with each byte, on a GPU, beside a device copy of as many bytes."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np

from benchmarks.bench import Bench, Row, in_turn, require_same
from clref import Layout
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.fully_connected import FullyConnected
from clref.layouts.ops.reductions import Mvn, Reduce
from clref.layouts.ops.remapping import Border, Concatenation, Crop, Permute
from clref.layouts.problem import Op, Problem
from clref.reference.ops import evaluate

FORMATS = ("bfyx", "b_fs_yx_fsv16")
SHAPE, ODD_SHAPE = "32x256x56x56", "88x90x55x55"
REDUCTIONS: dict[str, Op] = {
    "sum over yx": Reduce("sum", axes="yx"),
    "max over yx": Reduce("max", axes="yx"),
    "sum over f": Reduce("sum", axes="f"),
    "over yx": Mvn(),
    "over fyx": Mvn(across_channels=True),
}
REMAPPINGS: dict[str, Op] = {
    "to byxf": Permute("byxf"),
    "to bfxy": Permute("bfxy"),
    "along f": Concatenation("f"),
    "along x": Concatenation("x"),
    "of 16 features": Crop({"f": 16}),
    "of 1 on y and x": Crop({"y": 1, "x": 1}, upper={"y": 1, "x": 1}),
    "of 1 on y and x, constant": Border({"y": 1, "x": 1}, {"y": 1, "x": 1}),
    "of 1 on y and x, mirrored": Border({"y": 1, "x": 1}, {"y": 1, "x": 1}, "mirror"),
}
OUTPUTS, TERMS, GROUP_SIZE = 4096, 14336, 128
# Together they are several times the size of a GPU's cache.
_WEIGHT_SETS = 10


def reductions(bench: Bench) -> Iterator[Row]:
    return _beside_copy(bench, (case for work in REDUCTIONS.items() for case in cases_of(*work)))


def remappings(bench: Bench) -> Iterator[Row]:
    return _beside_copy(bench, (case for work in REMAPPINGS.items() for case in cases_of(*work)))


def depthwise(bench: Bench) -> Iterator[Row]:
    return _beside_copy(bench, depthwise_cases())


def cases_of(label: str, op: Op) -> Iterator[tuple[str, Problem[Op]]]:
    for source in _sources():
        inputs = dict.fromkeys(op.roles, source)
        yield label, Problem(op, inputs, source.replace(shape=op.output_shape(inputs)))


def depthwise_cases() -> Iterator[tuple[str, Problem[Op]]]:
    for source in _sources():
        features = source.extent("f")
        inputs = {"input": source, "weights": Layout("f32", "oiyx", (features, 1, 3, 3))}
        yield "depthwise 3x3", Problem(Convolution(groups=features, input_offset=(-1, -1)), inputs, source)


def _sources() -> list[Layout]:
    return [Layout.parse(f"f32:{format}:{shape}") for shape in (SHAPE, ODD_SHAPE) for format in FORMATS]


def logical_bytes(problem: Problem[Op]) -> int:
    """What must be read and written. Padding, spare lanes and what a crop drops earn nothing."""
    tensors = [problem.output] * 2 if isinstance(problem.op, Crop) else problem.layouts.values()
    return sum(layout.count * layout.dtype.size_bits // 8 for layout in tensors)


def _beside_copy(bench: Bench, cases: Iterable[tuple[str, Problem[Op]]]) -> Iterator[Row]:
    copy_seconds, random = functools.cache(bench.copy_seconds), functools.lru_cache(4)(bench.random)
    for label, problem in cases:
        op, inputs = problem.op, {}
        for place, (role, layout) in enumerate(problem.inputs.items()):
            # Equal inputs would hide a mix-up between them.
            inputs[role] = (-random(layout) if place else random(layout), layout)
        ours, _ = bench.time_op(op, inputs, problem.output, [role for role in inputs if role != "weights"])
        work = f"{op.name} {label} {problem.input}"
        yield Row(op.name, work, "device copy", ours, copy_seconds(logical_bytes(problem)))


def compressed_problem(dtype: str, outputs: int = OUTPUTS) -> Problem[Op]:
    per_group = (outputs, TERMS // GROUP_SIZE, 1, 1)
    inputs = {
        "input": Layout(dtype, "bfyx", (1, TERMS, 1, 1)),
        "weights": Layout("u4", "oiyx", (outputs, TERMS, 1, 1)),
        "weights_scale": Layout("f16", "bfyx", per_group),
        "weights_zero_point": Layout("u4", "bfyx", per_group),
    }
    return Problem.of(FullyConnected(accumulation="any"), inputs)


def compressed(bench: Bench) -> Iterator[Row]:
    """Both sides take turns among several sets of buffers, so that neither finds its input in the cache."""
    for dtype in ("f16", "f32"):
        problem = compressed_problem(dtype)
        arrays = {role: bench.random(layout) for role, layout in problem.inputs.items()}
        first = {role: bench.engine.tensor(arrays[role], layout) for role, layout in problem.inputs.items()}
        result = bench.engine.run(problem.op, first)
        checked = np.arange(0, OUTPUTS, 63)
        sample = {role: array if role == "input" else array[checked] for role, array in arrays.items()}
        arithmetic = bench.engine.executable(problem.op, problem.inputs).choice.arithmetic
        expected = evaluate(compressed_problem(dtype, len(checked)), sample, arithmetic)
        require_same(result.numpy()[:, checked], expected, "fully_connected with u4 weights")
        calls = []
        for _ in range(_WEIGHT_SETS):
            own = {role: bench.engine.from_bytes(held.raw(), held.layout) for role, held in first.items()}
            calls.append(functools.partial(bench.engine.run, problem.op, own, result))
        ours = bench.seconds(in_turn(calls))
        theirs = bench.copy_seconds(logical_bytes(problem), _WEIGHT_SETS)
        yield Row("compressed", f"fully_connected {dtype} with u4 weights", "device copy", ours, theirs)
