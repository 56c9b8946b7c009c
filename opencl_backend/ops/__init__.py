"""The built-in kernel classes, in the order that settles ties."""

from typing import Any

from clref.opencl_backend.kernel import Kernel
from clref.opencl_backend.ops import (
    binary_convolution,
    broadcast,
    convolution,
    fully_connected,
    lrn,
    reorder,
    tuned,
    winograd,
)

BUILT_IN: tuple[type[Kernel[Any]], ...] = (
    reorder.ReorderGeneral,
    *tuned.KERNELS,
    winograd.WinogradGeneral,
    fully_connected.FullyConnectedGeneral,
    broadcast.BroadcastGeneral,
    lrn.LrnGeneral,
    convolution.ConvolutionGeneral,
    binary_convolution.BinaryConvolutionGeneral,
)
