"""Give fb_io_b8_f8 the rules that clDNN had in 2018, and let the property suite find what is wrong with them.

Run it with Python, or: clref check --plugin examples/fb_io_b8_f8_2018.py --kernel fb_io_b8_f8_2018
"""

import clref
from clref.opencl_backend.ops.fb_io_b8_f8 import FbIoB8F8


@clref.register
class FbIoB8F8Of2018(FbIoB8F8):
    name = "fb_io_b8_f8_2018"
    release = "2018"

    def validate(self, problem, device):
        # With more outputs, these rules write beyond the guard bytes, and what happens then is up to chance.
        if problem.output.shape[1] > 32:
            return "is tried with at most 32 outputs"
        return super().validate(problem, device)


if __name__ == "__main__":
    # These rules also write past the output, so keep the kernel in a worker process.
    summary = clref.check(kernels=["fb_io_b8_f8_2018"], plugins=[__file__], jobs=1)
    for failure in summary.total.failures:
        print(failure, end="\n\n")
