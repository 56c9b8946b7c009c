"""The built-in kernel classes, in the order that settles ties."""

from typing import Any

from clref.opencl_backend.kernel import Kernel
from clref.opencl_backend.ops import (
    binary_convolution,
    broadcast,
    convolution,
    fb_io_b8_f8,
    fully_connected,
    lrn,
    reorder,
    winograd,
)

BUILT_IN: tuple[type[Kernel[Any]], ...] = (
    reorder.ReorderGeneral,
    winograd.WinogradGeneral,
    fully_connected.FullyConnectedGeneral,
    fb_io_b8_f8.FbIoB8F8,
    broadcast.BroadcastGeneral,
    lrn.LrnGeneral,
    convolution.ConvolutionGeneral,
    binary_convolution.BinaryConvolutionGeneral,
)
