"""Short random networks in mixed formats, leaning toward what makes a plan hard."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from clref.conformance.generation.picker import Picker
from clref.conformance.generation.values import ValueKind, random_values
from clref.conformance.networks.case import NetworkCase
from clref.layouts.dtypes import FLOATS, PLAIN
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.layout import Layout
from clref.layouts.network import Layer, Network, Node
from clref.layouts.ops import OPS
from clref.layouts.problem import Problem, can_hold
from clref.opencl_backend.build.kernel import ONLY_IF_FORCED
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.selection.selector import Choice, Preferences, rank

_COMMON_FORMATS = ("bfyx", "bfyx", "b_fs_yx_fsv16")
# The reference takes a step of Python for each term of a sum.
_MOST_TERMS = 320
_MOST_ELEMENTS = 2000


class _Graph:
    """A network under construction. Choices are named after the layer that they shape."""

    def __init__(self, pick: Picker, device: DeviceDescription, random: np.random.Generator) -> None:
        self.pick, self.device, self.random = pick, device, random
        self.network, self.kernels = Network(), dict[str, str]()

    def add(self, name: str, op: str, *inputs: Any, **params: Any) -> Layer:
        """A layer whose output mostly follows its input, and otherwise has any format and padding."""
        pick, kind = self.pick, OPS[op]
        roles = dict(zip(kind.role_names(len(inputs)), inputs, strict=False))
        layouts = {role: node.layout for role, node in roles.items()}
        output = kind.from_params(params).default_output(layouts)
        if pick.chance(f"{name}.other_format", 1 if op == "reorder" else 5):
            output = output.replace(format=self.format(name, output))
        if pick.chance(f"{name}.padded", 8):
            # A fill other than zero would need a kernel that nothing else in a check builds.
            output = pick.layout(name, output.dtype, output.format, output.shape).replace(fill=0)
        layer = self.network.add(kind.from_params(params), roles, name=name, output=output)
        self._force(name, layer.problem)
        return layer

    def format(self, name: str, held: Layout | None = None) -> Format:
        """A format for the same tensor as `held`, or of any rank."""
        pick, axes = self.pick, held.axes if held else None
        if axes in (None, "bfyx") and not pick.scope.formats and not pick.chance(f"{name}.rare_format", 2):
            return find_format(pick.one(f"{name}.common_format", _COMMON_FORMATS))
        return pick.format(name, axes=axes, holding=(held.shape, held.dtype) if held else None)

    def constant(self, name: str, like: Node, shape: tuple[int, ...], kind: str = "data") -> Node:
        """Values that keep a sum over all but the first axis near the size of its terms."""
        dtype, scale = like.layout.dtype, math.prod(shape[1:]) ** -0.5
        values = (self.random.standard_normal(shape) * scale).astype(dtype.numpy)
        layout = (
            self.pick.tensor(name, dtype, shape, kind) if self.pick.chance(f"{name}.laid_out", 4) else None
        )
        has_images = "images" in self.device.features
        return self.network.constant(
            values, layout.replace(fill=0) if layout and (has_images or not layout.image) else None, name
        )

    def _force(self, name: str, problem: Problem[Any]) -> None:
        """Small tensors seldom get a tuned kernel, and those ask the most of a plan."""
        verdicts = rank(problem, self.device, Preferences())
        # A plan on this device never meets a kernel that runs only if it is forced.
        fitting = [
            each.kernel for each in verdicts if isinstance(each, Choice) and each.priority != ONLY_IF_FORCED
        ]
        self.pick.assume(fitting)
        if len(fitting) > 1:
            names = [kernel.name for kernel in fitting for _ in range(6 if kernel.key.stored_padding else 1)]
            if forced := self.pick.one(f"{name}.kernel", ["", *[""] * len(fitting), *names]):
                self.kernels[name] = forced


def _takes_any_op(node: Node) -> bool:
    return node.layout.dtype.is_float and node.layout.axes == "bfyx"


def _convolution(graph: _Graph, name: str, source: Node) -> Node:
    """It keeps the size of the image, so it reads a margin."""
    pick, channels = graph.pick, source.layout.shape[1]
    windows = [
        (y, x) for y, x in ((1, 3), (3, 1), (3, 3), (3, 3), (1, 5), (1, 1)) if y * x * channels <= _MOST_TERMS
    ]
    rows, columns = pick.one(f"{name}.window", windows or [(1, 1)])
    outputs = pick.one(f"{name}.outputs", (1, 2, 3, 5, 16, 17))
    operands = [graph.constant(f"{name}.weights", source, (outputs, channels, rows, columns), "weights")]
    if pick.chance(f"{name}.has_bias"):
        operands.append(graph.constant(f"{name}.bias", source, (1, outputs, 1, 1)))
    accumulation = pick.one(f"{name}.accumulation", ("f32_fma_chain", "any"))
    offset = (-(rows // 2), -(columns // 2))
    return graph.add(name, "convolution", source, *operands, input_offset=offset, accumulation=accumulation)


def _fully_connected(graph: _Graph, name: str, source: Node) -> Node:
    if math.prod(source.layout.shape[1:]) > _MOST_TERMS:
        return _crop(graph, name, source)
    shape = (graph.pick.one(f"{name}.outputs", (1, 8, 17)), *source.layout.shape[1:])
    return graph.add(
        name, "fully_connected", source, graph.constant(f"{name}.weights", source, shape, "weights")
    )


def _crop(graph: _Graph, name: str, source: Node, axes: str | None = None) -> Node:
    pick, offsets, sizes = graph.pick, {}, {}
    for axis in axes or pick.one(f"{name}.axes", ("f", "f", "x", "yx", "b", "bfyx")):
        extent = source.layout.extent(axis)
        offsets[axis] = pick.one(f"{name}.offset.{axis}", [n for n in (0, 1, 1, 2, 3, 16) if n < extent])
        room = extent - offsets[axis]
        sizes[axis] = pick.one(f"{name}.size.{axis}", sorted({1, min(room, 16), max(1, room - 1), room}))
    return graph.add(name, "crop", source, offsets=offsets, sizes=sizes)


def _convolved_crop(graph: _Graph, name: str, source: Node) -> Node:
    """In place, the crop would have just the margin that the window needs, but with data in it."""
    rim = {axis: 1 for axis in "yx" if source.layout.extent(axis) > 2}
    return _convolution(graph, name, graph.add(f"{name}.crop", "crop", source, offsets=rim, upper=rim))


def _concatenation(graph: _Graph, name: str, source: Node) -> Node:
    """Branches from one tensor that join again, as in an inception module."""
    pick, parts = graph.pick, []
    if source.layout.count > _MOST_ELEMENTS:
        return _crop(graph, name, source)
    axis = pick.one(f"{name}.axis", tuple("fffxyb"))
    kinds = ["activation", "activation", "itself", "crop", "reorder"]
    if axis == "f" and _takes_any_op(source):
        kinds += ["convolution", "convolution"]
    for part in (f"{name}.part{index}" for index in range(pick.one(f"{name}.parts", (2, 2, 3)))):
        kind = pick.one(f"{part}.kind", kinds)
        if kind == "crop":
            parts.append(_crop(graph, part, source, axis))
        else:
            parts.append(source if kind == "itself" else _GROWERS[kind](graph, part, source))
    return graph.add(name, "concatenation", *parts, axis=axis)


def _activation(graph: _Graph, name: str, source: Node) -> Node:
    functions = ["negative", "abs", "relu"]
    if source.layout.dtype.is_float:
        functions.append("tanh")
    return graph.add(name, "activation", source, function=graph.pick.one(f"{name}.function", functions))


def _eltwise(graph: _Graph, name: str, source: Node) -> Node:
    """A skip connection, to any earlier tensor that fits."""
    alike = [
        node.name
        for node in graph.network.nodes.values()
        if (node.layout.shape, node.layout.dtype) == (source.layout.shape, source.layout.dtype)
    ]
    other = graph.network.nodes[graph.pick.one(f"{name}.other", alike)]
    return graph.add(
        name, "eltwise", source, other, mode=graph.pick.one(f"{name}.mode", ("sum", "max", "prod"))
    )


def _plain(op: str, *variants: dict[str, Any]) -> "_Grower":
    """An op with one input, and one of these sets of parameters."""

    def grow(graph: _Graph, name: str, source: Node) -> Node:
        return graph.add(
            name, op, source, **variants[graph.pick.one(f"{name}.variant", range(len(variants)))]
        )

    return grow


_Grower: TypeAlias = Callable[[_Graph, str, Node], Node]
_FOR_ANY_TENSOR: dict[str, _Grower] = {
    "reorder": _plain("reorder", {}),
    "activation": _activation,
    "crop": _crop,
    "concatenation": _concatenation,
    "eltwise": _eltwise,
    "border": _plain("border", {"lower": {"x": 1}, "value": 3}, {"upper": {"f": 1, "y": 1}, "mode": "edge"}),
}
_GROWERS: dict[str, _Grower] = {
    **_FOR_ANY_TENSOR,
    "convolution": _convolution,
    "convolved crop": _convolved_crop,
    "fully_connected": _fully_connected,
    "pooling": _plain(
        "pooling", {"size": 2, "stride": 2}, {"size": 3, "input_offset": -1, "mode": "average"}
    ),
    "lrn": _plain("lrn", {"size": 3, "alpha": 0.3}, {"size": 3, "norm_region": "within_channel"}),
    "permute": _plain("permute", {"order": "bfxy"}, {"order": "byfx"}),
    "reshape": _plain("reshape", {"shape": (0, 0, -1, 1)}, {"shape": (1, -1, 0, 0)}),
    "softmax": _plain("softmax", {"axes": "f"}, {"axes": "yx"}),
    "reduce": _plain("reduce", {"mode": "max", "axes": "x"}, {"mode": "mean", "axes": "y"}),
}
_KINDS = (
    *_GROWERS,
    *("concatenation", "crop", "convolution", "convolved crop") * 3,
    "concatenation",
    "eltwise",
)


def build_network(
    pick: Picker, device: DeviceDescription, stream: int = 0, specialised: bool = False
) -> NetworkCase:
    """A case whose forced kernels suit `device`. Cases of different `stream`s never share values."""
    random = np.random.default_rng([stream, pick.one("seed", range(64))])
    graph = _Graph(pick, device, random)
    format = graph.format("input")
    dtype = pick.dtype("input", PLAIN if pick.scope.dtypes or pick.chance("any_dtype", 6) else FLOATS)
    shape = pick.shape("input", format, budget=400)
    pick.assume(set("bfyx") <= set(format.axes) and can_hold(format, shape, dtype))
    layout = Layout(dtype, format, shape)
    nodes = [graph.network.input("input", layout)]
    values = pick.one(
        "values", (ValueKind.INTEGERS, ValueKind.ORDINARY, ValueKind.ORDINARY, ValueKind.FEW_SPECIAL)
    )
    inputs = {"input": random_values(random, dtype, layout.shape, values)}
    for index in range(pick.one("length", (1, 2, 3, 4, 4, 5, 5, 6))):
        name = f"layer{index}"
        # Mostly a chain, whose buffers come free; now and then an older tensor, which must have survived.
        source = nodes[-pick.one(f"{name}.source", [back for back in (1, 1, 1, 2, 3) if back <= len(nodes)])]
        kinds = [kind for kind in _KINDS if _takes_any_op(source) or kind in _FOR_ANY_TENSOR]
        # The simplest choice is no layer, so that shrinking can drop one from anywhere.
        if kind := pick.one(f"{name}.kind", ["", *kinds]):
            nodes.append(_GROWERS[kind](graph, name, source))
    pick.assume(graph.network.layers)
    pick.assume(pick.scope.covers([node.layout for node in graph.network.nodes.values()]))
    return NetworkCase(
        graph.network, inputs, graph.kernels, specialised=specialised, seed=int(random.integers(2**32))
    )
