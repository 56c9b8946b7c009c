"""convolution: cross-correlation over y and x."""

from dataclasses import dataclass

from clref.layouts.errors import InputError
from clref.layouts.integers import whole
from clref.layouts.ops.weighted import Weighted
from clref.layouts.ops.window import Windowed
from clref.layouts.problem import Inputs


@dataclass(frozen=True, kw_only=True)
class Convolution(Windowed, Weighted):
    """Weights are [O, C, KY, KX], with C input features per group. Reads off the input give 0."""

    name = "convolution"

    groups: int = 1

    def __post_init__(self) -> None:
        Weighted.__post_init__(self)
        Windowed.__post_init__(self)
        self._normalise(groups=whole(self.groups, "groups", 1))

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        self.check_operands(inputs)
        source, weights = inputs["input"], inputs["weights"]
        outputs, channels = weights.shape[:2]
        if outputs % self.groups:
            raise InputError(
                f"the weights {weights} have {outputs} outputs, which {self.groups} groups must divide"
            )
        if source.shape[1] != channels * self.groups:
            raise InputError(
                f"the input {source} has {source.shape[1]} features, but {self.groups} group(s) of the "
                f"weights {weights} read {channels * self.groups}; the two must be equal"
            )
        return source.shape[0], outputs, *self.spatial_size(source, weights.shape[2:])
