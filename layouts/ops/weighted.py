"""What fully_connected and convolution share: weights, a bias, quantisation and a fused activation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from clref.layouts.arithmetic import STANDARD, Arithmetic
from clref.layouts.dtypes import BF16, BYTES, F16, F32, FLOATS, I32, PLAIN, DataType
from clref.layouts.errors import InputError, quote, require_known
from clref.layouts.ops.parameters import one_of, real
from clref.layouts.problem import Inputs, Op

FUSED_FUNCTIONS = ("none", "relu", "relu_negative_slope", "clamp")
ACCUMULATIONS = ("f32_fma_chain", "fma_chain", "f32_sum_of_rounded_products", "any")


@dataclass(frozen=True)
class FusedActivation:
    """relu; relu_negative_slope with slope `a`; clamp between `a` and `b`. A NaN stays a NaN."""

    function: str = "none"
    a: float = 0.0
    b: float = 0.0

    @classmethod
    def of(cls, spec: Any) -> "FusedActivation":
        """From None, a function's name, or a mapping with the keys function, a and b."""
        if isinstance(spec, FusedActivation):
            spec = vars(spec)
        if not isinstance(spec, Mapping):
            spec = {"function": "none" if spec is None else spec}
        require_known("activation key", spec, ("function", "a", "b"))
        function = one_of(spec.get("function", ""), "fused activation", FUSED_FUNCTIONS)
        return cls(function, *(real(spec.get(key, 0), f"the activation's {key}") for key in "ab"))


@dataclass(frozen=True, kw_only=True)
class Weighted(Op):
    """An op that sums inputs times weights. It is quantised when the input is i8 or u8."""

    roles = ("input", "weights")
    optional_roles: ClassVar[tuple[str, ...]] = ("bias", "weights_qf")

    activation: Any = None
    accumulation: str = "f32_fma_chain"
    input_qf: float = 1.0
    output_qf: float = 1.0

    def __post_init__(self) -> None:
        one_of(self.accumulation, "accumulation", ACCUMULATIONS)
        self._normalise(activation=FusedActivation.of(self.activation))
        self._check(real, "input_qf", "output_qf")

    def check_operands(self, inputs: Inputs) -> None:
        self.require_four_axes(inputs)
        self.require_dtype("input", inputs["input"], FLOATS + BYTES)
        quantised = is_quantised(inputs)
        if not quantised and ("weights_qf" in inputs or (self.input_qf, self.output_qf) != (1, 1)):
            raise InputError(f"quantisation factors need an i8 or u8 input, not {inputs['input'].dtype}")
        self.require_dtype("weights", inputs["weights"], self.weights_dtypes(inputs))
        per_feature = (1, inputs["weights"].shape[0], 1, 1)
        allowed = {"bias": (F32, I32) if quantised else FLOATS, "weights_qf": (F32,)}
        for role, dtypes in allowed.items():
            if layout := inputs.get(role):
                self.require_dtype(role, layout, dtypes)
                if layout.shape != per_feature:
                    raise InputError(
                        f"the {role} of {self.name} is {layout}; it needs one value for each output feature, "
                        f"in the shape {quote(per_feature)}"
                    )

    def weights_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        if is_quantised(inputs):
            return BYTES
        # Kernels read weights as f32, which would round a wide integer twice on its way to bf16.
        return FLOATS + BYTES if inputs["input"].dtype is BF16 else PLAIN

    def output_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        dtype = inputs["input"].dtype
        return tuple(dict.fromkeys((dtype, *BYTES))) if is_quantised(inputs) else (dtype,)

    def arithmetic(self, inputs: Inputs) -> Arithmetic | None:
        if self.accumulation == "any":
            return None
        dtype = inputs["input"].dtype
        if self.accumulation == "f32_sum_of_rounded_products" and not is_quantised(inputs):
            return Arithmetic(product="f16" if dtype is F16 else "bf16" if dtype is BF16 else "f32")
        return Arithmetic("f16") if dtype is F16 and self.accumulation == "fma_chain" else STANDARD


def is_quantised(inputs: Inputs) -> bool:
    return inputs["input"].dtype in BYTES
