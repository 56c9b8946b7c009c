"""Most of these only compile: a text asserts what its macros must come to."""

import numpy as np
import pytest

from clref import Layout
from clref.layouts.cldnn.index_macros import format_macro_names
from clref.layouts.cldnn.kernel_macros import cldnn_text
from clref.layouts.format_lookup import known_formats
from clref.layouts.launch.headers import STAND_IN
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator.frontend.compiler import compile_program

PLAIN = Layout.parse("f32:bfyx:2x3x4x5:x=1+0")
BLOCKED = Layout.parse("f16:b_fs_yx_fsv16:2x17x4x5")


def holds(claims, head="", options=(), defines=None, **layouts):
    text = head + "".join(f'\n_Static_assert({claim}, "");' for claim in claims)
    source = KernelSource(f"#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{text}", options)
    layouts = layouts or {"input0": PLAIN, "output": BLOCKED}
    compile_program(source, cldnn_text(source, "k", layouts, None, defines or {}, ()))


def test_the_macro_of_each_format_gives_its_offsets():
    rng, layouts, claims = np.random.default_rng(0), {}, []
    for format in known_formats():
        if not set(format.axes) <= set("bfwzyx") or format.image or "ai32" in format.name:
            continue
        shape = [dict(format.fixed).get(axis, 70 if axis in "bf" else 3) for axis in format.axes]
        padding = {axis: 1 for axis in format.axes if axis not in dict(format.fixed)}
        tensor = f"INPUT{len(layouts)}"
        layout = layouts[tensor.lower()] = Layout("f32", format, shape, padding, padding)
        for place in ([each - 1 for each in shape], rng.integers(shape).tolist()):
            offset, listed = layout.offset(**dict(zip(format.axes, place, strict=True))), str(place)[1:-1]
            block = ", 8" * (format.name == "os_iyx_osv8")
            claims += [
                f"{name}({tensor}, {listed}{block}) == {offset}" for name in format_macro_names(format)
            ]
            claims.append(f"{tensor}_GET_INDEX({listed}) == {offset}")
    assert len(layouts) > 100
    holds(claims, **layouts)


@pytest.mark.parametrize(
    ("format", "call", "place"),
    [
        ("goiyx", "GET_FILTER_INDEX(FILTER, 1, 2, 3, 1, 0)", (1, 2, 3, 1, 0)),
        ("oiyx", "GET_FILTER_INDEX(FILTER, 2, 3, 1, 0)", (2, 3, 1, 0)),
        ("oizyx", "GET_FILTER_INDEX_5D(FILTER, 2, 3, 1, 0, 1)", (2, 3, 1, 0, 1)),
        ("oizyx", "GET_FILTER_INDEX_5D_SAFE(FILTER, 0, 42, 3, 1, 0, 1)", (2, 3, 1, 0, 1)),
        ("os_iyx_osv32", "GET_FILTER_OS_IYX_OSV8_INDEX(FILTER, 33, 3, 1, 0, 32)", (33, 3, 1, 0)),
        ("os_iyx_osv16", "GET_FILTER_OS_IYX_OSV8_ROTATE_180_INDEX(FILTER, 33, 3, 1, 0, 16)", (33, 3, 38, 39)),
        ("g_os_iyx_osv16", "GET_FILTER_G_OS_IYX_OSV16(FILTER, 1, 33, 3, 1, 0, 16)", (1, 33, 3, 1, 0)),
        ("gs_oiyx_gsv32", "GET_FILTER_GS_OIYX_GSV16(FILTER, 33, 2, 3, 1, 0, 32)", (33, 2, 3, 1, 0)),
    ],
)
def test_the_macros_of_weights(format, call, place):
    layout = Layout("f32", format, (40,) * len(place))
    holds([f"{call} == {layout.offset(**dict(zip(layout.axes, place, strict=True)))}"], weights=layout)


def test_an_input_in_a_format_of_weights_has_their_words():
    claims = ["INPUT0_OFM_NUM == 2", "INPUT0_IFM_PITCH == 20", "GET_FILTER_INDEX(INPUT0, 1, 2, 0, 3) == 103"]
    holds(claims, input0=Layout.parse("f32:oiyx:2x3x4x5"))


def test_only_a_plain_index_lacks_brackets():
    plain, blocked = PLAIN.offset(b=1, x=2), BLOCKED.offset(b=1, x=2)
    holds(
        [
            f"INPUT0_GET_INDEX(1, 0, 0, 2) / 4 == {plain - 72 + 72 // 4}",
            f"OUTPUT_GET_INDEX(1, 0, 0, 2) / 4 == {blocked // 4}",
            f"INPUT0_GET_INDEX_SAFE(3, 3, 4, 7) == {plain}",
            f"GET_DATA_B_FS_YX_FSV16_INDEX_SAFE(OUTPUT, 3, 17, 4, 7) == {blocked}",
        ]
    )


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("GET_DATA_INDEX", "INPUT0"),
        ("GET_DATA_B_FS_YX_FSV16_INDEX", "OUTPUT"),
        ("GET_DATA_BFYX_F16_INDEX", "OUTPUT"),
    ],
)
def test_get_index_uses_the_users_macro(name, tensor):
    claims = [f"{tensor}_GET_INDEX(0, 0, 0, 1) == -5"]
    holds(claims, f"#define {name}(t, b, f, y, x) (-t##_SIZE_X * x)")
    holds(claims, defines={f"{name}(t, b, f, y, x)": "(-t##_SIZE_X * x)"})


def test_a_name_that_means_something_else_to_the_user_leaves_get_index_right():
    claims = [f"INPUT0_GET_INDEX(1, 0, 0, 2) == {PLAIN.offset(b=1, x=2)}"]
    holds(claims, "#define GET_DATA_INDEX(i) i")
    holds(claims, "#define INPUT0 in")


@pytest.mark.parametrize(
    "given",
    [
        {"options": ("-DOUTPUT_TYPE=long",)},
        {"options": ("-D", "OUTPUT_TYPE=long")},
        {"defines": {"OUTPUT_TYPE": "long"}},
        {"head": "#define OUTPUT_TYPE long"},
        {"head": "#ifndef OUTPUT_TYPE\n#define OUTPUT_TYPE long\n#endif"},
        {"head": "#if defined(OUTPUT_TYPE)\n#else\n#define OUTPUT_TYPE long\n#endif"},
        {"head": "#ifdef OUTPUT_TYPE\n#undef OUTPUT_TYPE\n#define OUTPUT_TYPE long\n#endif"},
    ],
)
def test_the_users_type_wins_and_the_other_macros_follow_it(given):
    claims = ["sizeof(OUTPUT_TYPE) == 8", "OUTPUT_TYPE_SIZE == 8", "OUTPUT_VAL_MIN == LONG_MIN"]
    holds([*claims, "sizeof(TO_OUTPUT_TYPE_SAT(1.0f)) == 8", "!OUTPUT_IS_FP"], **given)


@pytest.mark.parametrize(
    ("head", "claim"),
    [
        ("#if 0\n#define ACCUMULATOR_TYPE char\n#endif", "sizeof(ACCUMULATOR_TYPE) == 4"),
        ("typedef ACCUMULATOR_TYPE sum;\n#undef ACCUMULATOR_TYPE", "sizeof(sum) == 4"),
        ("typedef char ACCUMULATOR_TYPE;", "sizeof(ACCUMULATOR_TYPE) == 1"),
        ("enum { FIRST, BIAS_TERM = 7 };", "BIAS_TERM == 7"),
        ("__constant char NL_M = 1;", "sizeof(NL_M) == 1"),
        (f"{STAND_IN}char ALIGN(int v) {{ return v; }}", "sizeof(ALIGN(1)) == 1"),
        ("#define ACCUMULATOR_TYPE half", "sizeof(ACCUMULATOR_MAX_FUNC(ACCUMULATOR_VAL_MIN, (half)1)) == 2"),
        (STAND_IN, "sizeof(UNIT_TYPE4) == 8 && sizeof(MAKE_VECTOR_TYPE(UNIT_TYPE, 1)) == 2"),
    ],
)
def test_ours_are_there_unless_the_name_is_taken(head, claim):
    holds([claim], head)


@pytest.mark.parametrize(("layout", "size"), [(PLAIN, 16), (BLOCKED, 8)])
def test_a_texel_has_the_unit_type(layout, size):
    head = f"""{STAND_IN}void copy(read_only image2d_t from, write_only image2d_t to) {{
        DECLARE_SAMPLER;
        _Static_assert(sizeof(IMAGE_READ(from, (int2)0)) == {size}, "");
        IMAGE_WRITE(to, (int2)0, IMAGE_READ(from, (int2)0));
    }}"""
    holds([], head, input0=layout)


def test_an_option_can_take_a_macro_away():
    holds(
        ["1"],
        "#if defined(BIAS_TERM) || defined(FP16_SUPPORTED)\n#error\n#endif",
        ("-UBIAS_TERM", "-UFP16_SUPPORTED"),
    )
