"""Write launches in the form that Intel's Intercept Layer gives them."""

import itertools
from pathlib import Path

import numpy as np
import pytest


class Writer:
    """An argument is a NumPy scalar, bytes, or what `buffer`, `image`, `local` or `sampler` give."""

    def __init__(self, root):
        self.root, self._launches, self._buffers = root, itertools.count(), itertools.count()

    def buffer(self, before, after=None):
        return {"before": before, "after": before if after is None else after, "number": next(self._buffers)}

    def image(self, before, after=None, channel_type=0x10DD):
        """From arrays of height, width and four channels. The default type is CL_HALF_FLOAT."""
        return self.buffer(before, after) | {"channel_type": channel_type}

    def local(self, size_bytes):
        return {"local": size_bytes}

    def sampler(self, addressing="CLAMP", filtering="NEAREST"):
        return {
            "sampler": "CL_SAMPLER_NORMALIZED_COORDS = CL_FALSE, "
            f"CL_SAMPLER_ADDRESSING_MODE = CL_ADDRESS_{addressing}, "
            f"CL_SAMPLER_FILTER_MODE = CL_FILTER_{filtering}"
        }

    def __call__(self, source, arguments, global_size, local_size=0, offset=0, options="", entry="k"):
        number = next(self._launches)
        folder = self.root / f"Enqueue_{number}_{entry}"
        sizes = np.broadcast_arrays(*map(np.atleast_1d, (global_size, local_size, offset)))
        files = {
            "kernel.cl": source + "\n\0",
            "kernelName.txt": entry,
            "buildOptions.txt": options + "\n",
            "enqueueNumber.txt": f"{number}\n",
            "worksizes.txt": "".join("".join(f"{each} " for each in row) + "\n" for row in sizes),
            "ArgumentDataTypes.txt": "type\n" * len(arguments),
            "run.py": "open(__file__ + '.ran', 'w')",
            "DeviceBinary0.bin": b"\x7fELF",
        }
        for place, argument in enumerate(arguments):
            files |= _files(place, argument, f"Enqueue_{number:04}_Kernel_{entry}_Arg_{place}")
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else bytes(content))
        return folder


def _files(place, argument, stem):
    if not isinstance(argument, dict):
        return {f"Argument{place}.bin": argument if isinstance(argument, bytes) else argument.tobytes()}
    if "local" in argument:
        return {f"Local{place}.txt": str(argument["local"])}
    files = {f"Argument{place}.bin": np.uint64(0x5500_0000 + argument.get("number", 0)).tobytes()}
    if "sampler" in argument:
        return files | {f"Sampler{place}.txt": argument["sampler"]}
    if "channel_type" in argument:
        height, width, _ = argument["before"].shape
        texel = argument["before"][0, 0].nbytes
        name = f"{stem}_Image_{argument['number']:04}_{width}x{height}x1_{8 * texel}bpp.raw"
        numbers = (width, height, 1, texel, width * texel, 0, argument["channel_type"], 0x10B5, 0x10F1)
        files[f"Image_MetaData_{place}.txt"] = "\n".join(map(str, numbers))
    else:
        name = f"{stem}_Buffer_{argument['number']:04}.bin"
        files[f"SVM_Arg_Offset_{place}.txt"] = f"{argument.get('offset', 0)}\n"
    return files | {f"Pre/{name}": argument["before"].tobytes(), f"Post/{name}": argument["after"].tobytes()}


@pytest.fixture
def capture(run_cli):
    return Writer(Path("Replay"))


@pytest.fixture
def doubling(capture):
    """Writes a launch of a kernel from 16 floats to 16 floats, whose recorded result is their double."""

    def write(body="out[i] = 2 * in[i];", recorded=None, head="", local_size=16, **more):
        values = np.arange(16, dtype="f4")
        source = (
            f"{head}kernel void {more.get('entry', 'k')}(global const float* in, global float* out) {{\n"
            f"    const int i = get_global_id(0);\n    {body}\n}}"
        )
        out = capture.buffer(np.full(16, 7, "f4"), 2 * values if recorded is None else np.float32(recorded))
        return capture(source, [capture.buffer(values), out], 16, local_size, **more)

    return write
