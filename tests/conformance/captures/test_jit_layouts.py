"""Where the source carries clDNN's macros, findings come as coordinates and regions."""

import json

import numpy as np
import pytest

from clref import Layout, pack
from clref.conformance.captures.jit_layouts import JitMacros
from clref.layouts.cldnn.macros import custom_layer_macros, macro_text, tensor_macros
from clref.layouts.launch.program import Parameter

PLAIN, BLOCKED = Layout.parse("f32:bfyx:1x3x2x4"), Layout.parse("f32:b_fs_yx_fsv16:1x3x2x4:x=1")
VALUES = np.arange(1, 25, dtype="f4").reshape(PLAIN.shape)


def section(entry, layouts, body):
    """As clDNN joins the kernels of one program."""
    macros = tensor_macros(layouts)
    return (
        f"{macro_text(macros)}kernel void {entry}(constant INPUT0_TYPE* src, global OUTPUT_TYPE* dst) {{\n"
        "    const int x = get_global_id(0), y = get_global_id(1), f = get_global_id(2);\n"
        f"    {body}\n}}\n" + "".join(f"#undef {name.split('(')[0]}\n" for name in macros)
    )


@pytest.fixture
def reorder(capture):
    def write(more="", changes=()):
        body = "dst[OUTPUT_GET_INDEX(0, f, y, x)] = src[INPUT0_GET_INDEX(0, f, y, x)]; " + more
        other = dict.fromkeys(["input0", "output"], Layout.parse("f16:byxf:1x1x1x2"))
        source = "".join(
            section(*each)
            for each in (
                ("before", other, ""),
                ("k", {"input0": PLAIN, "output": BLOCKED}, body),
                ("after", other, ""),
            )
        )
        # The buffer comes from a pool, and is longer than its tensor.
        after = np.concatenate([pack(VALUES, BLOCKED).view("f4"), np.zeros(8, "f4")])
        after[list(changes)] = 9
        return capture(source, [capture.buffer(VALUES), capture.buffer(after * 0, after)], (4, 2, 3))

    return write


def failure_of(cli, folder):
    (failure,) = json.loads(cli("inspect", folder, "--json", status=1))["failures"]
    assert failure["tensors"] == {"src": str(PLAIN), "dst": str(BLOCKED)}
    return failure


def test_differences_lie_in_regions(reorder, cli):
    cli("inspect", reorder())
    failure = failure_of(cli, reorder(changes=[BLOCKED.offset(f=2, y=1, x=3), 0, 16 + 5, 193]))
    assert [(each["kind"], each["extent"]) for each in failure["findings"]] == [
        ("wrong", "b=0 f=2 y=1 x=3"),
        ("written in padding", "b=0 f=0 y=0 x=-1"),
        ("written in spare lanes", "b=0 f=5 y=0 x=0"),
        ("written past the end", "offset=193"),
    ]
    assert "read src at offset 23, which is b=0 f=2 y=1 x=3" in failure["message"]


@pytest.mark.parametrize(
    ("offset", "words"), [(0, "(padding b=0,f=0,y=0,x=-1)"), (192, "past the end of its tensor")]
)
def test_a_write_outside_the_tensor_fails_although_the_device_agrees(reorder, cli, offset, words):
    folder = reorder(f"dst[{offset}] = 9;", [offset])
    (location,) = failure_of(cli, folder)["locations"]
    assert words in location["what"]
    assert "dst[OUTPUT_GET" in (folder / "kernel.cl").read_text().split("\n")[location["line"] - 1]
    cli("inspect", folder, "--allow", f"kernel.cl:{location['line']}")


def test_a_race_has_coordinates(reorder, cli):
    assert "dst at offset 16 (data b=0,f=0,y=0,x=0)" in failure_of(cli, reorder("dst[16] = f;"))["message"]


def test_a_kernel_may_leave_anything_in_spare_lanes(reorder, cli):
    cli("inspect", reorder("float unset; if (!f) dst[OUTPUT_GET_INDEX(0, 7, y, x)] = unset;", [16 + 7]))


def pointers(*names):
    return [Parameter(name, "float*", False, name != "output") for name in names]


def test_weights_and_names_that_count_for_more_than_types():
    weights = Layout.parse("f16:os_iyx_osv16:5x3x2x1")
    text = macro_text(tensor_macros({"input0": PLAIN, "output": BLOCKED, "weights": weights}))
    text += "kernel void k(INPUT0_TYPE* weights, INPUT0_TYPE* input, INPUT0_TYPE* output)"
    found = JitMacros(text, None).layouts(pointers("weights", "input", "output"))
    assert found == {"weights": weights, "input": PLAIN, "output": BLOCKED}


def test_the_macros_of_a_custom_layer():
    padded = Layout.parse("f16:byxf:1x3x2x4:y=1+2")
    text = macro_text(custom_layer_macros({"input0": PLAIN, "output": padded}, (1,), None))
    assert JitMacros(text, None).layouts(pointers("input0", "output")) == {"input0": PLAIN, "output": padded}


def test_dynamic_shapes_and_macros_that_contradict_each_other():
    macros = tensor_macros({"input0": PLAIN})
    dynamic = macro_text(
        macros | {"INPUT0_SIZE_X": "(shape_info[1])", "INPUT0_Y_PITCH": "(INPUT0_SIZE_X * 1)"}
    )
    assert JitMacros(dynamic, np.int32([9, 4])).layouts(pointers("input")) == {"input": PLAIN}
    assert JitMacros(macro_text(macros | {"INPUT0_Y_PITCH": 5}), None).layouts(pointers("input")) == {}
