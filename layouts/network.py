"""`Network`: a graph of primitives, as a description that either engine can run."""

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, TypeVar

from clref.layouts.dtypes import Array, DataType, data_type
from clref.layouts.engine import Engine, Tensor, TensorT, planar_argument
from clref.layouts.errors import InputError, quote, require_known, unknown
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.layout import Layout, as_layout
from clref.layouts.ops import OPS
from clref.layouts.ops.reorder import folded
from clref.layouts.problem import Op, Problem
from clref.layouts.validate import checked_array


@dataclass(frozen=True, eq=False)
class Node:
    """A tensor of a network: an input, a constant or the result of a layer."""

    name: str
    layout: Layout


class Input(Node):
    pass


@dataclass(frozen=True, eq=False)
class Constant(Node):
    array: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class Layer(Node):
    problem: Problem[Any] = field(repr=False)
    sources: Mapping[str, str]
    """By role, the name of the node that the layer reads."""


_Node = TypeVar("_Node", bound=Node)


class Network:
    """Each op is a method that adds a layer: inputs first, then the op's parameters by name.

    An input is a node, or an array that becomes a constant. `name=` names the layer. Its result follows
    its first input, unless `format=` and `dtype=`, or a whole layout as `output=`, say otherwise.

    >>> network = Network()
    >>> image = network.input("image", "f32:bfyx:1x3x8x8")
    >>> print(network.lrn(image, size=3, format="byxf").layout)
    f32:byxf:1x3x8x8
    """

    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._marked: dict[str, None] = {}

    @property
    def nodes(self) -> Mapping[str, Node]:
        """By name, in the order in which they were added and are run."""
        return MappingProxyType(self._nodes)

    @property
    def layers(self) -> list[Layer]:
        return [node for node in self._nodes.values() if isinstance(node, Layer)]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The layers that nothing reads, and the nodes given to `output`."""
        if not self.layers:
            raise InputError("the network has no layer; add one, such as network.reorder(node)")
        inner = {source for layer in self.layers for source in layer.sources.values()}
        last = {layer.name for layer in self.layers} - inner
        return tuple(name for name in self._nodes if name in last or name in self._marked)

    def input(self, name: str, layout: Layout | str) -> Node:
        """A tensor that each run supplies."""
        return self._keep(Input(self._new_name(name, "input"), as_layout(layout)))

    def constant(self, array: Any, layout: Layout | str | None = None, name: str | None = None) -> Node:
        """A copy of `array`, such as weights; planar unless a layout is given."""
        return self._keep(_constant(self._new_name(name, "constant"), array, layout))

    def output(self, *nodes: Node) -> None:
        """Have a run return these nodes too, although other layers read them."""
        self._marked.update(dict.fromkeys([self._own(node).name for node in nodes]))

    def add(
        self,
        op: Op,
        inputs: Mapping[str, Any],
        *,
        name: str | None = None,
        output: Layout | str | None = None,
        format: Format | str | None = None,
        dtype: DataType | str | None = None,
    ) -> Layer:
        """A layer from a descriptor and its inputs by role. A call that fails adds nothing."""
        name = self._new_name(name, op.name)
        nodes = {
            role: self._own(value)
            if isinstance(value, Node)
            else _constant(self._new_name(None, f"{name}.{role}"), value, None, op.array_dtype)
            for role, value in inputs.items()
            if value is not None
        }
        try:
            problem = _problem(op, {role: node.layout for role, node in nodes.items()}, output, format, dtype)
        except InputError as error:
            raise InputError(f"layer {name}: {error}") from None
        for node in nodes.values():
            self._keep(node)
        sources = {role: nodes[role].name for role in problem.inputs}
        return self._keep(Layer(name, problem.output, problem, sources))

    def run(self, engine: Engine[TensorT], inputs: Mapping[str, Any]) -> dict[str, TensorT]:
        """The outputs, from running one op after another in exactly the layouts that the network states."""
        outputs, tensors = self.outputs, dict[str, TensorT]()
        given = checked_inputs(self._nodes, inputs)
        for name, node in self._nodes.items():
            if isinstance(node, Layer):
                operands = {role: tensors[source] for role, source in node.sources.items()}
                tensors[name] = engine.run(node.problem.op, operands, node.layout)
            elif isinstance(value := node.array if isinstance(node, Constant) else given[name], Tensor):
                tensors[name] = engine.from_bytes(value.raw(), node.layout)
            else:
                tensors[name] = engine.tensor(value, node.layout)
        return {name: tensors[name] for name in outputs}

    def find_layer(self, name: str) -> Layer:
        if not isinstance(node := self._nodes.get(name), Layer):
            raise unknown("layer", name, [layer.name for layer in self.layers])
        return node

    def __getattr__(self, name: str) -> Callable[..., Layer]:
        if name not in OPS:
            raise AttributeError(str(unknown("op", name, OPS)))
        return functools.partial(self._call, OPS[name])

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *OPS]

    def __repr__(self) -> str:
        return "\n".join(map(_describe, self._nodes.values())) or "an empty network"

    def _call(self, op: type[Op], /, *args: Any, **params: Any) -> Layer:
        options = {key: params.pop(key, None) for key in ("name", "output", "format", "dtype")}
        inputs, params = op.split_arguments(args, params)
        return self.add(op.from_params(params), inputs, **options)

    def _new_name(self, name: str | None, stem: str) -> str:
        if name is None:
            numbered = (f"{stem}_{number}" for number in itertools.count(2))
            return next(each for each in itertools.chain([stem], numbered) if each not in self._nodes)
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise InputError(f"{quote(name)} cannot name a node; give printable text")
        if name in self._nodes:
            raise InputError(f"the network already has a node named {quote(name)}; choose another name")
        return name

    def _own(self, node: Node) -> Node:
        if not isinstance(node, Node) or self._nodes.get(node.name) is not node:
            raise InputError(f"{quote(node)} is no node of this network; give what one of its calls returned")
        return node

    def _keep(self, node: _Node) -> _Node:
        self._nodes[node.name] = node
        return node


def checked_inputs(nodes: Mapping[str, Node], given: Mapping[str, Any]) -> dict[str, Array | Tensor]:
    """For each input of a network, its logical array or a tensor in its layout."""
    wanted = {name: node.layout for name, node in nodes.items() if isinstance(node, Input)}
    if not isinstance(given, Mapping):
        raise InputError(f"give the inputs as a dict with the keys {', '.join(wanted)}")
    require_known("input of the network", given, wanted)
    checked: dict[str, Array | Tensor] = {}
    for name, layout in wanted.items():
        if name not in given:
            raise InputError(f"the network needs a value for its input {name}, which is {layout}")
        value = given[name]
        if isinstance(value, Tensor) and value.layout != layout:
            raise InputError(f"input {name}: the tensor is {value.layout}, not {layout}; reorder it")
        try:
            checked[name] = value if isinstance(value, Tensor) else checked_array(value, layout)
        except InputError as error:
            raise InputError(f"input {name}: {error}") from None
    return checked


def _constant(name: str, array: Any, layout: Layout | str | None, dtype: DataType | None = None) -> Constant:
    if isinstance(array, Tensor):
        array, layout = array.numpy(), layout or array.layout
    if layout is None:
        array, layout = planar_argument(array, dtype)
    copy = checked_array(array, as_layout(layout)).copy()
    copy.flags.writeable = False
    return Constant(name, as_layout(layout), copy)


def _problem(op: Op, inputs: Mapping[str, Layout], output: Any, format: Any, dtype: Any) -> Problem[Any]:
    if output is not None and format is not None:
        raise InputError("output= already has a format; give only one of output= and format=")
    problem = Problem.of(
        op, inputs, None if output is None else as_layout(output), None if dtype is None else data_type(dtype)
    )
    if format is None:
        return problem
    usual, format = problem.output, find_format(format)
    return Problem(op, inputs, Layout(usual.dtype, format, folded(usual, format)))


def _describe(node: Node) -> str:
    if isinstance(node, Layer):
        return f"{node.name} = {node.problem.op.name}({', '.join(node.sources.values())}): {node.layout}"
    return f"{node.name} = {type(node).__name__.lower()}: {node.layout}"
