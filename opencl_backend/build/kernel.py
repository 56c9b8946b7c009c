"""A kernel class: what a kernel supports, how fast it claims to be, how it is launched and how it rounds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic

from clref.layouts.arithmetic import STANDARD, Arithmetic
from clref.layouts.dtypes import CLDNN_TYPES, LATER_TYPES, DataType
from clref.layouts.integers import round_up
from clref.layouts.problem import OpT, Problem
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.programs import KERNELS

LAST_RESORT = 1_000_000
"""The priority of a kernel that should run only if no other can. Ordinary priorities run from 1 to 9."""
ONLY_IF_FORCED = LAST_RESORT + 2
_WORTH_TUNING = 2**14


@dataclass(frozen=True)
class SupportKey:
    """The types, formats and features that a kernel takes. The selector tests them before it asks the kernel.

    Types and formats are given by name. A list of formats that is None means any format. A list of types that
    is None means any of clDNN's seven types and of `later_dtypes`.
    """

    input_dtypes: Collection[str] | None = None
    """The types that the first input may have."""
    output_dtypes: Collection[str] | None = None
    """The types that the output may have."""
    input_formats: Sequence[str] | None = None
    """The formats that the first input may have."""
    output_formats: Sequence[str] | None = None
    """The formats that the output may have."""
    weights_formats: Sequence[str] | None = None
    """The formats that the weights may have. Other weights are reordered to the first of these."""
    padded_weights: bool = False
    """Whether weights in one of `weights_formats` may be padded, or are then reordered too."""
    reorders_input: bool = False
    """Whether an input in another format is reordered to the first of `input_formats`, or declined."""
    stored_padding: bool = False
    """Whether the kernel reads a window's margin from the input's padding, which must then hold zeros."""
    batching: bool = True
    """Whether the batch may be larger than 1."""
    pitches: bool = True
    """Whether the input and the output may be padded."""
    offsets: bool = True
    """Whether their first element may lie anywhere but at 0."""
    different_types: bool = True
    """Whether the output's type may differ from the input's."""
    different_weights_types: bool = True
    """Whether the weights' type may differ from the input's."""
    bias_modes: Collection[str] = ("none", "per_feature")
    """Whether it works with no bias, and with one bias for each feature."""
    needs: Collection[str] = ()
    """The features that the device must have, out of images, f16, f64, sub_groups and hopper_tensor_cores."""
    later_dtypes: Collection[str] = ()
    """The types beyond clDNN's that a tensor may have, besides those named for the input or the output."""
    rare_roles: Collection[str] = ()
    """The seldom used inputs of its op that it takes, such as `weights_scale`."""
    only_depthwise: bool = False
    """Whether it takes only convolutions with one input feature for each group."""

    def knows(self, dtype: DataType) -> bool:
        named = (self.later_dtypes, self.input_dtypes or (), self.output_dtypes or ())
        return dtype in CLDNN_TYPES or any(dtype.name in names for names in named)


EVERY_TYPE = SupportKey(later_dtypes=tuple(dtype.name for dtype in LATER_TYPES))
"""The key of a kernel that takes whatever its op does."""


@dataclass(frozen=True)
class Dispatch:
    """One launch of a kernel: its sizes, its macros and its arguments."""

    global_size: tuple[int, ...]
    """The number of work-items in each dimension."""
    local_size: tuple[int, ...] | None = None
    """The size of a work-group. None asks for clDNN's rule; PoCL compiles again for each new size."""
    params: Mapping[str, Param] = field(default_factory=dict)
    """Macros that are run-time values in a shape-generic build."""
    defines: Mapping[str, int | str] = field(default_factory=dict)
    """Macros that are always constants, so each new value costs a build."""
    entry: str | None = None
    """The function to run, if it does not have the kernel's name."""
    tensors: Mapping[str, str] | None = None
    """The buffer arguments, from macro name to role. By default each role that it takes, then the output."""
    scratch_bytes: int | None = None
    """Adds an argument before PARAMS: a buffer that all the launches of one run share."""


class Kernel(Generic[OpT]):
    """A kernel that the selector may choose. Subclass this, and pass the class to `register`.

    Its methods must be pure functions of the problem and of the device's description.
    """

    name: ClassVar[str]
    """Its unique name, which is also that of its entry point."""
    op: ClassVar[str]
    """The name of the op that it computes."""
    key: ClassVar[SupportKey] = SupportKey()
    """The types, formats and features that it takes."""
    source: ClassVar[Path | str | None] = None
    """The .cl file; by default the bundled one that has the kernel's name."""

    def validate(self, problem: Problem[OpT], device: DeviceDescription) -> str | None:
        """Why the kernel declines, or None. The problem already has the layouts that the key asked for."""
        return None

    def priority(self, problem: Problem[OpT], device: DeviceDescription) -> float:
        """Its rank among the kernels that fit. The lowest number wins."""
        return LAST_RESORT

    def arithmetic(self, problem: Problem[OpT], device: DeviceDescription) -> Arithmetic:
        """How it sums products. The reference follows this."""
        return STANDARD

    def dispatch(self, problem: Problem[OpT], device: DeviceDescription) -> Dispatch | Sequence[Dispatch]:
        """The launch, or several to run in order. By default each output element gets one work-item."""
        return per_item(problem.output.count, device, self.params(problem, device))

    def params(self, problem: Problem[OpT], device: DeviceDescription) -> dict[str, Param]:
        """The parameters of the default dispatch."""
        return {}

    @property
    def path(self) -> Path:
        return Path(self.source) if self.source else KERNELS / f"{self.name}.cl"


def tuned_priority(problem: Problem[Any], priority: float) -> float:
    """`priority`, except on tensors so small that the general kernel is as quick and saves a build."""
    is_small = max(layout.count for layout in problem.layouts.values()) < _WORTH_TUNING
    return LAST_RESORT + 1 if is_small else priority


def gpu_priority(problem: Problem[Any], device: DeviceDescription, priority: float) -> float:
    """`tuned_priority` for a kernel that was tuned for GPUs alone. A CPU keeps the general kernel."""
    return tuned_priority(problem, priority) if device.is_gpu else ONLY_IF_FORCED


def by_nibble(dispatch: Dispatch, output: DataType) -> list[Dispatch]:
    """The launches of a kernel that uses STORE_ANY: for a 4-bit type, one for each half of the bytes."""
    halves = range(2 if output.size_bits == 4 else 1)
    return [replace(dispatch, params={**dispatch.params, "NIBBLE": half}) for half in halves]


def per_item(
    count: int,
    device: DeviceDescription,
    params: Mapping[str, Param],
    defines: Mapping[str, int | str] | None = None,
) -> Dispatch:
    """A flat launch of at least `count` work-items, with a local size that depends only on the device."""
    group = min(256 if device.is_gpu else 64, device.max_group_size, device.max_local_sizes[0])
    return Dispatch((round_up(count, group),), (group,), params, defines or {})
