"""A damaged, partial or binary-only capture gets one clear line."""

import shutil
from pathlib import Path

import numpy as np
import pytest

SOURCE = """kernel void k(global float* out, float value, local int* room, image2d_t in, sampler_t how) {
    out[get_global_id(0)] = value + read_imagef(in, how, (int2)(9, 9)).x;
}"""


@pytest.fixture
def folder(capture):
    out, image = capture.buffer(np.zeros(4, "f4"), np.ones(4, "f4")), capture.image(np.ones((2, 3, 4), "f2"))
    return capture(SOURCE, [out, np.float32(1), capture.local(4), image, capture.sampler()], 4, 2)


@pytest.mark.parametrize(
    ("pattern", "content", "words"),
    [
        ("kernelName.txt", None, "kernelName.txt is missing"),
        ("kernelName.txt", b"../x", "no name of a kernel"),
        ("kernelName.txt", b"other", "kernel.cl has no kernel other"),
        ("kernel.cl", SOURCE[:140].encode(), "it was cut short"),
        ("buildOptions.txt", None, "buildOptions.txt is missing"),
        ("worksizes.txt", b"4\n2\n", "three lines"),
        ("worksizes.txt", b"4 1\n2\n0\n", "three lines"),
        ("worksizes.txt", b"4\n-2\n0\n", "'-2', which is no size"),
        ("worksizes.txt", b"4 4\n2 0\n0 0\n", "only a part is 0"),
        ("Argument1.bin", None, "Argument1.bin is missing"),
        ("Argument1.bin", b"ab", "has 2 bytes, but argument 1, `float value`, has 4"),
        ("Local2.txt", None, "Local2.txt does not give the size"),
        ("Local2.txt", b"", "must have one"),
        ("SVM_Arg_Offset_0.txt", b"64", "a pointer lies at 64"),
        ("Pre/*.bin", None, "Pre has no file for argument 0"),
        ("Pre/*.bin", b"1234", "is the same buffer and has 4"),
        ("Post/*.bin", b"", "has 0 bytes"),
        ("Pre/*.raw", None, "Pre has no file for argument 3"),
        ("Pre/*.raw", b"12", "describes 3 by 2 by 1 texels"),
        ("Image_MetaData_3.txt", b"3\n2\n", "must have 9"),
        ("Image_MetaData_3.txt", b"3 2 1 8 24 0 4318 4277 4337", "are not CL_RGBA of CL_FLOAT"),
        ("Sampler4.txt", b"CL_SAMPLER_FILTER_MODE = CL_FIL", "describes no sampler"),
    ],
)
def test_damage(folder, cli, pattern, content, words):
    (path,) = folder.glob(pattern)
    if content is None:
        path.unlink()
    else:
        path.write_bytes(content)
    (line,) = cli("inspect", folder, status=2).splitlines()
    assert words in line and folder.name in line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_line_ends(folder, cli, encoding):
    for path in [*folder.glob("*.txt"), folder / "kernel.cl"]:
        path.write_bytes((path.read_text() + "\n").replace("\n", "\r\n").encode(encoding))
    cli("inspect", folder)


@pytest.mark.parametrize("source", [None, b"\0"])
def test_a_program_that_came_as_a_binary(folder, cli, source):
    (folder / "kernel.cl").rename("kept.cl")
    if source:
        (folder / "kernel.cl").write_bytes(source)
    assert "came as a binary" in cli("inspect", folder, status=3)
    cli("inspect", folder, "--source", "kept.cl")


def test_a_launch_in_which_the_program_ended(doubling, cli):
    for body, status in (("out[i] = 2 * in[i];", 3), ("out[i * 999] = 0;", 1)):
        shutil.rmtree((folder := doubling(body)) / "Post")
        assert "Post lacks in and out" in cli("inspect", folder, status=status)


def test_what_the_emulator_lacks_is_no_fault(doubling, cli):
    assert "a vendor's own" in cli("inspect", doubling("out[i] = qcom_twice(in[i]);"), status=3)
    folder = doubling("out[i] = GAIN * in[i];", head='#include "gain.h"\n')
    assert "copy them into its folder" in cli("inspect", folder, status=3)
    (folder / "gain.h").write_text("#define GAIN 2\n")
    cli("inspect", folder)


@pytest.mark.parametrize("kind", ["image3d_t", "image2d_array_t"])
def test_an_image_with_depth_is_a_limit_and_no_damage(capture, cli, kind):
    source = f"""kernel void k(read_only {kind} in, global float4* out) {{
        out[0] = read_imagef(in, (int4)(0));
    }}"""
    folder = capture(source, [capture.image(np.ones((4, 2, 4), "f2")), capture.buffer(np.ones(4, "f4"))], 1)
    (folder / "Image_MetaData_0.txt").write_text(f"2 2 2 8 16 32 {0x10DD} {0x10B5} {0x10F2}")
    assert f"cannot run a kernel with an {kind}" in cli("inspect", folder, status=3)


@pytest.mark.parametrize(
    ("parameter", "value", "status"),
    [
        ("global const Table* in", "in->rows[0][0]", 3),
        ("global const ulong* in", "*(global float*)in[0]", 3),
        ("global const ulong* in", "((global const float*)in)[8 * in[0]]", 1),
    ],
)
def test_memory_behind_a_stored_pointer_is_not_recorded(capture, cli, parameter, value, status):
    source = f"""typedef struct {{ global float* rows[1]; }} Table;
    kernel void k({parameter}, global float* out) {{ out[0] = {value}; }}"""
    buffers = [capture.buffer(np.uint64([0x7F12_3456_7000])), capture.buffer(np.ones(1, "f4"))]
    printed = cli("inspect", capture(source, buffers, 1, options="-cl-std=CL2.0"), status=status)
    assert ("follows a pointer that is no argument" in printed) == (status == 3)


def test_a_folder_without_launches(cli):
    Path("empty").mkdir()
    assert "holds no captured launch" in cli("inspect", "empty", status=2)
    assert "is no folder" in cli("inspect", "nowhere", status=2)
