"""The general kernels of fully_connected, and the one for a single batch item."""

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.integers import ceil_div
from clref.layouts.ops.fully_connected import FullyConnected, is_compressed, terms_of
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, SupportKey, tuned_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops.weighted import FLOAT_NAMES, WeightedKernel
from clref.opencl_backend.runtime.description import DeviceDescription

_OUTPUTS_PER_GROUP = 32
_ITEMS_PER_SLICE = 8


class FullyConnectedGeneral(WeightedKernel[FullyConnected]):
    name = "fully_connected_general"
    op = "fully_connected"
    key = EVERY_TYPE


class FullyConnectedCompressed(WeightedKernel[FullyConnected]):
    name = "fully_connected_compressed"
    op = "fully_connected"
    key = SupportKey(
        input_dtypes=FLOAT_NAMES, later_dtypes=("i4", "u4"), rare_roles=FullyConnected.rare_roles
    )

    def validate(self, problem: Problem[FullyConnected], device: DeviceDescription) -> str | None:
        return None if is_compressed(problem.inputs) else "takes only compressed weights"

    def params(self, problem: Problem[FullyConnected], device: DeviceDescription) -> dict[str, Param]:
        return {**super().params(problem, device), "GROUP_SIZE": problem.op.terms_per_group(problem.inputs)}


class FullyConnectedSlices(WeightedKernel[FullyConnected]):
    name = "fully_connected_slices"
    op = "fully_connected"
    key = SupportKey(
        input_dtypes=FLOAT_NAMES, weights_formats=("os_iyx_osv32",), different_weights_types=False
    )

    def priority(self, problem: Problem[FullyConnected], device: DeviceDescription) -> float:
        # Each batch item reads all the weights again.
        return tuned_priority(problem, 1 if problem.input.shape[0] == 1 else 9)

    def arithmetic(self, problem: Problem[FullyConnected], device: DeviceDescription) -> Arithmetic:
        slices = _group_size(device) // _ITEMS_PER_SLICE
        return Arithmetic(split_terms=max(2, ceil_div(terms_of(problem.input), slices)))

    def dispatch(self, problem: Problem[FullyConnected], device: DeviceDescription) -> Dispatch:
        (batch, outputs), group = problem.output.shape[:2], _group_size(device)
        sizes = {
            "TERMS": terms_of(problem.input),
            "SLICE_TERMS": self.arithmetic(problem, device).split_terms,
        }
        global_size = (ceil_div(outputs, _OUTPUTS_PER_GROUP) * group, batch)
        return Dispatch(global_size, (group, 1), {**self.params(problem, device), **sizes}, {"GROUP": group})


def _group_size(device: DeviceDescription) -> int:
    return 1024 if device.is_gpu and device.max_group_size >= 1024 else 256
