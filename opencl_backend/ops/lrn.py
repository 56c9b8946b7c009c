"""The kernels of lrn."""

from clref.layouts.ops.lrn import Lrn
from clref.layouts.problem import Problem
from clref.opencl_backend.description import DeviceDescription
from clref.opencl_backend.kernel import Kernel
from clref.opencl_backend.macros import Param


class LrnGeneral(Kernel[Lrn]):
    name = "lrn_general"
    op = "lrn"

    def params(self, problem: Problem[Lrn], device: DeviceDescription) -> dict[str, Param]:
        op = problem.op
        window = {"ACROSS": int(op.is_across), "SIZE": op.size, "REACH_BACK": op.reach_back}
        dividers = dict(zip(("DIVIDER", "LAST_DIVIDER"), op.dividers, strict=True))
        return {**window, **dividers, "ALPHA": op.alpha, "BETA": op.beta, "K": op.k}
