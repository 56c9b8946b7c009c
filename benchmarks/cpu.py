"""The backend and the reference on a CPU."""

import functools
import json
import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.bench import Bench, Row, WrongResult, host_seconds, require_same
from benchmarks.onednn import OneDnn
from benchmarks.reorder import timed_pairs
from clref import Layout, OpenCL, Reference, pack, unpack
from clref.layouts.catalog import CLDNN_FORMATS
from clref.layouts.format import Format
from clref.layouts.ops.lrn import Lrn

_TAGS = {
    "bfyx": "abcd",
    "byxf": "acdb",
    "yxfb": "cdba",
    "b_fs_yx_fsv16": "aBcd16b",
    "bs_fs_yx_bsv16_fsv16": "ABcd16a16b",
}


def reorder(bench: Bench) -> Iterator[Row]:
    library = OneDnn()
    pairs = [("f32:bfyx:16x256x56x56", f"f32:{name}:16x256x56x56", True) for name in list(_TAGS)[1:]]
    for source, target, ours in timed_pairs(bench, pairs):
        array = bench.random(source)
        given, written = pack(array, source), np.zeros(target.size_bytes, np.uint8)
        call = library.reorder(
            source.shape, (_TAGS[source.format.name], given), (_TAGS[target.format.name], written)
        )
        call()
        require_same(written, pack(array, target), "oneDNN's reorder")
        peer = "oneDNN {}.{}.{}".format(*library.version)
        yield Row("cpu_reorder", f"{source.format} -> {target.format}", peer, ours, host_seconds(call, 25))


def packing(bench: Bench) -> Iterator[Row]:
    for format in (format for format in CLDNN_FORMATS if format.kind == "data"):
        layout, larger = _of_50_megabytes(format), _of_50_megabytes(format, 10)
        array = bench.random(layout)
        raw, places = pack(array, layout), [place for line in format.lines.values() for place in line]
        split = array.reshape([layout.radices[place] for place in places]).transpose(np.argsort(places))
        stored = raw.view(np.float32).reshape(layout.radices).transpose(places)
        require_same(raw, split.copy().ravel().view(np.uint8), f"pack into {layout}")
        require_same(unpack(raw, layout), array, f"unpack from {layout}")
        large_array = bench.random(larger)
        for call, given, view, large in (
            (pack, array, split, large_array),
            (unpack, raw, stored, pack(large_array, larger)),
        ):
            once, work = functools.partial(call, given, layout), f"{call.__name__} {format}"
            seconds = host_seconds(once)
            yield Row("packing", work, "NumPy's transposed copy", seconds, host_seconds(view.copy))
            yield Row(
                "packing", work, "the buffer's size, against peak memory", _peak_bytes(once), raw.size, "B"
            )
            tenfold = host_seconds(functools.partial(call, large, larger), 3)
            yield Row("packing", work, "ten times the time at a tenth of the size", tenfold, 10 * seconds)


def _of_50_megabytes(format: Format, times: int = 1) -> Layout:
    sizes = {"b": 16 * times, "f": 256, "y": 56, "x": 56}
    if format.fixed:
        sizes |= {"f": 1, "y": 1, "x": 256 * 56 * 56}
    if "z" in format.axes:
        sizes |= {"z": 4, "y": 14}
    return Layout("f32", format, sizes)


def _peak_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def reference_convolution(bench: Bench) -> Iterator[Row]:
    source, weights = (
        bench.random(Layout("f32", "bfyx", shape)) for shape in ((1, 64, 56, 56), (64, 64, 3, 3))
    )
    call = functools.partial(Reference().convolution, source, weights, input_offset=-1)
    require_same(
        bench.engine.convolution(source, weights, input_offset=-1), call(), "the device's convolution"
    )
    yield Row(
        "reference", "convolution 1x64x56x56, 64 filters of 3x3", "a budget of 3 s", host_seconds(call, 3), 3
    )


def overhead(bench: Bench) -> Iterator[Row]:
    engine, queue, calls = OpenCL(bench.device), bench.device.queue, 500
    layout = Layout("f32", "bfyx", (1, 8, 4, 4))
    array = bench.random(layout)
    tensor = engine.tensor(array, layout)
    result = engine.lrn(tensor, size=5)
    require_same(result.numpy(), Reference().lrn(array, size=5), "lrn")
    (launch,) = engine.executable(Lrn(5), {"input": layout}).launches
    arguments, sizes = (tensor.memory.buffer, result.memory.buffer, launch.params), launch.dispatch

    def repeated(call: Callable[[], object]) -> float:
        def many() -> None:
            for _ in range(calls):
                call()
            queue.finish()

        return host_seconds(many) / calls

    bare = repeated(lambda: launch.kernel(queue, sizes.global_size, sizes.local_size, *arguments))
    ours = repeated(lambda: engine.lrn(tensor, size=5))
    yield Row("overhead", "lrn of 1x8x4x4 through the Python API", "a bare pyopencl launch", ours, bare)


def check_rate(bench: Bench) -> Iterator[Row]:
    command = [sys.executable, "-m", "clref", "check", "--json", "--device", str(bench.device.index)]
    for options in ([], ["--op", "reorder", "--examples", "3000"]):
        # The first run builds the kernels.
        subprocess.run(command + options, capture_output=True)
        report = json.loads(subprocess.run(command + options, capture_output=True).stdout)
        if report["verdict"] != "pass":
            raise WrongResult(f"clref check ended with the verdict {report['verdict']}")
        work = " ".join(["one case of clref check", *options])
        yield Row("check", work, "150 cases a second", report["seconds"] / report["passed"], 1 / 150)
