"""The tuned kernel of fully_connected with compressed weights."""

import dataclasses
import math

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.integers import ceil_div, round_up
from clref.layouts.ops.fully_connected import FullyConnected, terms_of
from clref.layouts.problem import Problem, planar_layout
from clref.opencl_backend.build.kernel import Dispatch, gpu_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops.fully_connected import FullyConnectedCompressed
from clref.opencl_backend.runtime.description import DeviceDescription

_GROUP, _ROWS = 256, 2
_CHAIN_LANES = 32
"""How many items share a slice where each sum is one chain."""
_MAX_STEPS = 4
_VECTOR_BITS = 128


class FullyConnectedCompressedSlices(FullyConnectedCompressed):
    name = "fully_connected_compressed_slices"
    key = dataclasses.replace(FullyConnectedCompressed.key, weights_formats=("oiyx",))

    def priority(self, problem: Problem[FullyConnected], device: DeviceDescription) -> float:
        return gpu_priority(problem, device, 3)

    def arithmetic(self, problem: Problem[FullyConnected], device: DeviceDescription) -> Arithmetic:
        if asked := problem.op.arithmetic(problem.inputs):
            return asked
        least = max(2, ceil_div(terms_of(problem.input), _GROUP // _lanes(problem)))
        return Arithmetic(split_terms=round_up(least, math.prod(_block(problem))))

    def dispatch(self, problem: Problem[FullyConnected], device: DeviceDescription) -> Dispatch:
        source, (batch, outputs) = problem.input, problem.output.shape[:2]
        split_terms, (steps, step) = self.arithmetic(problem, device).split_terms, _block(problem)
        lanes = _lanes(problem) if split_terms else _CHAIN_LANES
        is_dense = (
            source.format.digits == planar_layout(source).format.digits and source.size_slots == source.count
        )
        sizes: dict[str, Param] = {
            "TERMS": terms_of(source),
            "SLICE_TERMS": split_terms or terms_of(source),
            "LANES": lanes,
            "STEPS": steps,
            "STEP": step,
            "INPUT_WIDTH": math.gcd(step, _VECTOR_BITS // source.dtype.size_bits) if is_dense else 1,
            # Widens the indices if the slices of idle items would overflow them.
            "REACH": _GROUP // lanes * (split_terms or terms_of(source)),
        }
        return Dispatch(
            (ceil_div(outputs, lanes * _ROWS) * _GROUP, batch),
            (_GROUP, 1),
            self.params(problem, device) | sizes,
            {"GROUP": _GROUP, "ROWS": _ROWS, "MAX_STEPS": _MAX_STEPS},
        )


def _lanes(problem: Problem[FullyConnected]) -> int:
    """How many items share a slice of a split sum. They share its inputs, which cost most to read in f32."""
    return 8 if problem.input.dtype.size_bits == 32 else 2


def _block(problem: Problem[FullyConnected]) -> tuple[int, int]:
    """The reads in a block, and the codes in a read. Blocks divide both a row of weights and a group."""
    common = math.gcd(terms_of(problem.input), problem.op.terms_per_group(problem.inputs))
    step = math.gcd(common, _VECTOR_BITS // problem.inputs["weights"].dtype.size_bits)
    return math.gcd(common // step, _MAX_STEPS), step
