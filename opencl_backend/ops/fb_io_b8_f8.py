"""clDNN's fully_connected kernel for batches in eights, with the rules of three of its releases."""

from typing import ClassVar, NamedTuple

from clref.layouts.arithmetic import STANDARD, Arithmetic
from clref.layouts.dtypes import F16
from clref.layouts.errors import unknown
from clref.layouts.ops.fully_connected import FullyConnected, terms_of
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import Dispatch, SupportKey
from clref.opencl_backend.ops.weighted import FLOAT_NAMES, WeightedKernel
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.programs import KERNELS

RELEASES = ("2018", "2019R1", "2019R3")
_LANES = 8


class WorkSplit(NamedTuple):
    batches_per_item: int
    neurons_per_item: int
    global_size: tuple[int, int, int]


class FbIoB8F8(WeightedKernel[FullyConnected]):
    name = "fb_io_b8_f8"
    op = "fully_connected"
    source = KERNELS / "fully_connected_fb_io_b8_f8.cl"
    key = SupportKey(
        input_dtypes=FLOAT_NAMES,
        input_formats=("fb",),
        reorders_input=True,
        output_formats=("fb", "yxfb"),
        weights_formats=("io",),
        pitches=False,
        offsets=False,
        different_types=False,
        different_weights_types=False,
    )
    release: ClassVar[str] = "2019R3"
    """Whose validation and dispatch to follow. Those of the earlier two give wrong results for some sizes."""

    def work_split(self, problem: Problem[FullyConnected]) -> WorkSplit:
        if self.release not in RELEASES:
            raise unknown("release", self.release, RELEASES)
        batch, outputs = problem.output.shape[:2]
        batches = min(batch, 32)
        if self.release == "2019R3":
            batches = next((size for size in (32, 16) if batch % size == 0), _LANES)
        neurons, groups = 2 if outputs % 16 == 0 else 1, max(1, batch // batches)
        return WorkSplit(batches, neurons, (batch * outputs // (neurons * batches * groups), groups, 1))

    def validate(self, problem: Problem[FullyConnected], device: DeviceDescription) -> str | None:
        sizes = {"the batch": problem.output.shape[0], "the number of outputs": problem.output.shape[1]}
        if self.release != "2018":
            sizes["the number of inputs per batch item"] = terms_of(problem.input)
            sizes["the global size"] = self.work_split(problem).global_size[0]
        for what, size in sizes.items():
            if size % _LANES:
                return f"needs {what} to be a multiple of {_LANES}, not {size}"
        return None

    def priority(self, problem: Problem[FullyConnected], device: DeviceDescription) -> float:
        return 3 if problem.input.dtype is F16 and problem.input.shape[0] >= 16 else 5

    def arithmetic(self, problem: Problem[FullyConnected], device: DeviceDescription) -> Arithmetic:
        return Arithmetic("f16") if problem.input.dtype is F16 else STANDARD

    def dispatch(self, problem: Problem[FullyConnected], device: DeviceDescription) -> Dispatch:
        batches, neurons, global_size = self.work_split(problem)
        params = {
            **self.params(problem, device),
            "BATCHES": batches,
            "NEURONS": neurons,
            "TERMS": terms_of(problem.input),
        }
        defines = {"SHUFFLES": int("sub_groups" in device.features)}
        return Dispatch(global_size, (_LANES, 1, 1), params, defines, entry="fb_io_b8_f8")
