"""The built-in kernel classes, in the order that settles ties."""

from typing import Any

from clref.opencl_backend.kernel import Kernel
from clref.opencl_backend.ops import (
    binary_convolution,
    broadcast,
    convolution,
    deconvolution,
    elementwise,
    fully_connected,
    gemm,
    lrn,
    pooling,
    reductions,
    remapping,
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
    elementwise.ActivationGeneral,
    elementwise.EltwiseGeneral,
    elementwise.ScaleGeneral,
    elementwise.QuantizeGeneral,
    remapping.ConcatenationGeneral,
    remapping.CropGeneral,
    remapping.PermuteGeneral,
    remapping.ReshapeGeneral,
    remapping.BorderGeneral,
    remapping.TileGeneral,
    remapping.GatherGeneral,
    reductions.ReduceGeneral,
    reductions.SoftmaxGeneral,
    reductions.MvnGeneral,
    pooling.PoolingGeneral,
    deconvolution.DeconvolutionGeneral,
    gemm.GemmGeneral,
)
