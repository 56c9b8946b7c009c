"""Ground truth for OpenCL kernels that work on clDNN and OpenVINO GPU memory layouts."""

from clref.layouts.errors import Error
from clref.layouts.layout import Layout
from clref.reference.packing import pack, unpack

__version__ = "0.1.0"
__all__ = ["Error", "Layout", "pack", "unpack"]
