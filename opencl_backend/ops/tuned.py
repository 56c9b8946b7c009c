"""The tuned kernels of clDNN's core primitives."""

from typing import Any

from clref.opencl_backend.kernel import Kernel
from clref.opencl_backend.ops import fb_io_b8_f8

KERNELS: tuple[type[Kernel[Any]], ...] = (fb_io_b8_f8.FbIoB8F8,)
