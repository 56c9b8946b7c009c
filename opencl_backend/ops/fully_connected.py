"""The kernels of fully_connected, apart from fb_io_b8_f8."""

from clref.layouts.ops.fully_connected import FullyConnected
from clref.opencl_backend.ops.weighted import WeightedKernel


class FullyConnectedGeneral(WeightedKernel[FullyConnected]):
    name = "fully_connected_general"
    op = "fully_connected"
