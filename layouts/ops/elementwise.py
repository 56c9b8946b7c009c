"""The element-wise maps: activation, eltwise, scale and quantize."""

from collections.abc import Sequence
from dataclasses import dataclass

from clref.layouts.dtypes import F32, FLOATS, I8, I32, I64, PLAIN, DataType
from clref.layouts.errors import InputError
from clref.layouts.integers import whole
from clref.layouts.ops.operands import Variadic, require_alike, require_broadcast
from clref.layouts.ops.parameters import one_of, real, reals
from clref.layouts.problem import Inputs, Op

# The kernels number the functions and the modes in these orders.
INTEGER_FUNCTIONS = ("relu", "clamp", "abs", "negative", "negation", "sign")
FUNCTIONS = (
    *INTEGER_FUNCTIONS,
    *("relu_negative_slope", "linear", "hard_sigmoid", "square", "sqrt", "reciprocal", "floor", "ceil"),
    *("softsign", "log", "pow", "exp", "sigmoid", "tanh", "elu", "selu", "softplus"),
)
FUNCTION_ALIASES = {
    "leaky_relu": "relu_negative_slope",
    "logistic": "sigmoid",
    "hyperbolic_tan": "tanh",
    "softrelu": "softplus",
}
PARAMETERS_OF = {
    **dict.fromkeys(("relu_negative_slope", "pow", "elu"), "a"),
    **dict.fromkeys(("clamp", "linear", "hard_sigmoid", "selu"), "ab"),
}
ARITHMETIC_MODES = ("sum", "sub", "prod", "div", "max", "min", "squared_diff", "mod", "floor_mod", "pow")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
ELTWISE_MODES = (*ARITHMETIC_MODES, *COMPARISONS, "logic_and", "logic_or", "logic_xor")
MAX_LEVELS = 2**24


@dataclass(frozen=True)
class Activation(Op):
    """A function of each element, with the parameters `a` and `b`. A NaN stays a NaN.

    The tensor `slope` stands in for `a` and is broadcast, so one value for each feature gives a
    per-channel relu.
    """

    name = "activation"
    optional_roles = ("slope",)

    function: str
    a: float = 0.0
    b: float = 0.0

    def __post_init__(self) -> None:
        function = one_of(self.function, "activation function", (*FUNCTIONS, *FUNCTION_ALIASES))
        self._normalise(function=FUNCTION_ALIASES.get(function, function))
        self._check(real, "a", "b")
        for name in "ab":
            if getattr(self, name) != 0:
                self._require_parameter(name, f"{name}={getattr(self, name)}")

    def _require_parameter(self, name: str, given: str) -> None:
        if name not in PARAMETERS_OF.get(self.function, ""):
            takers = ", ".join(function for function, names in PARAMETERS_OF.items() if name in names)
            raise InputError(f"{self.function} would ignore {given}; leave it out, or use one of {takers}")

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        takes_integers = self.function in INTEGER_FUNCTIONS and "slope" not in inputs
        source = require_alike(self, inputs, PLAIN if takes_integers else FLOATS)
        if "slope" in inputs:
            self._require_parameter("a", "the slope tensor")
        require_broadcast(self, inputs, source.shape)
        return source.shape


@dataclass(frozen=True)
class Eltwise(Variadic):
    """Combine two or more tensors from left to right. An extent of 1 is broadcast.

    The work is done in f32 if any input is a float, and otherwise in 64-bit integers.
    """

    name = "eltwise"
    roles = ("input0", "input1")

    mode: str
    coefficients: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        one_of(self.mode, "eltwise mode", ELTWISE_MODES)
        if self.coefficients is not None:
            self._check(reals, "coefficients")
            if self.mode != "sum":
                raise InputError(f"coefficients go only with the mode sum, not {self.mode}; leave them out")

    def is_real(self, inputs: Inputs) -> bool:
        return self.coefficients is not None or any(layout.dtype.is_float for layout in inputs.values())

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        require_alike(self, inputs, PLAIN)
        if self.mode in COMPARISONS and len(inputs) > 2:
            raise InputError(f"{self.mode} compares two inputs, not {len(inputs)}; use one eltwise for each")
        if self.coefficients is not None and len(self.coefficients) != len(inputs):
            raise InputError(
                f"there are {len(self.coefficients)} coefficients for {len(inputs)} inputs; give one for each"
            )
        shape = tuple(map(max, *(layout.shape for layout in inputs.values())))
        require_broadcast(self, inputs, shape)
        return shape

    def output_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        given = {layout.dtype for layout in inputs.values()}
        wide = F32 if self.is_real(inputs) else I64 if I64 in given else I32
        usual = I8 if self.mode not in ARITHMETIC_MODES else given.pop() if len(given) == 1 else wide
        return tuple(dict.fromkeys((usual, *PLAIN)))


@dataclass(frozen=True)
class Scale(Op):
    """input * scale + bias, rounded after each step in f32. The scale and the bias are broadcast."""

    name = "scale"
    roles = ("input", "scale")
    optional_roles = ("bias",)

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        return _shape_of_main(self, inputs)


@dataclass(frozen=True)
class Quantize(Op):
    """Snap the input range to `levels` even steps of the output range. The four bounds are broadcast."""

    name = "quantize"
    roles = ("input", "input_low", "input_high", "output_low", "output_high")

    levels: int

    def __post_init__(self) -> None:
        self._normalise(levels=whole(self.levels, "levels", 2))
        if self.levels > MAX_LEVELS:
            raise InputError(f"levels is {self.levels}; f32 can count only {MAX_LEVELS}, so use fewer")

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        return _shape_of_main(self, inputs)


def _shape_of_main(op: Op, inputs: Inputs) -> tuple[int, ...]:
    shape = require_alike(op, inputs, FLOATS).shape
    require_broadcast(op, inputs, shape)
    return shape
