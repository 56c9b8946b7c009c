"""The kernel of deconvolution, which takes the macros of a convolution."""

from clref.opencl_backend.ops.convolution import ConvolutionGeneral


class DeconvolutionGeneral(ConvolutionGeneral):
    name = "deconvolution_general"
    op = "deconvolution"
