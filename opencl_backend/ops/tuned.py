"""The tuned kernels of clDNN's core primitives."""

from typing import Any

from clref.opencl_backend.build.kernel import Kernel
from clref.opencl_backend.ops import (
    binary_convolution,
    broadcast,
    convolution,
    fb_io_b8_f8,
    fully_connected,
    lrn,
    reorder_tiles,
    tiled_product,
)

KERNELS: tuple[type[Kernel[Any]], ...] = (
    reorder_tiles.ReorderTiled,
    reorder_tiles.ReorderBlocks,
    fb_io_b8_f8.FbIoB8F8,
    tiled_product.FullyConnectedTiled,
    fully_connected.FullyConnectedSlices,
    broadcast.BroadcastVectors,
    lrn.LrnRegisters,
    convolution.ConvolutionBfyxPadded,
    convolution.ConvolutionFsv16,
    tiled_product.ConvolutionTiled,
    binary_convolution.BinaryConvolutionXor,
)
