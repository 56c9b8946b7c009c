"""The kernel that is tested is the kernel that ships."""

from pathlib import Path

import pytest

from clref import Error, replay, verify
from clref.layouts.ops.elementwise import FUNCTIONS, PARAMETERS_OF

DEVICES = ["emulator", "pocl", pytest.param("intel", marks=pytest.mark.intel)]
PLACE = """const int x = i % OUTPUT_SIZE_X, row = i / OUTPUT_SIZE_X, y = row % OUTPUT_SIZE_Y,
    f = row / OUTPUT_SIZE_Y % OUTPUT_FEATURE_NUM, b = row / OUTPUT_SIZE_Y / OUTPUT_FEATURE_NUM;"""
COPY = f"{PLACE} out[OUTPUT_GET_INDEX(b, f, y, x)] = in[INPUT0_GET_INDEX(b, f, y, x)];"
BLOCKED = {"format": "b_fs_yx_fsv16"}


@pytest.fixture
def keys(flat):
    return lambda *args, **more: flat(*args, **{"device": "emulator", "values": "exact", **more})


@pytest.mark.parametrize("device", DEVICES)
def test_a_type_from_the_options_wins_and_the_case_replays(keys, device):
    parameters = "__global const int *in, __global OUTPUT_TYPE *out"
    summary = verify(
        **keys(parameters=parameters, options="-DOUTPUT_TYPE=short", input0={"dtype": "i32"}, device=device)
    )
    assert summary.verdict == replay(summary.total.failures[0].saved, device=device).verdict == "fail"
    assert any("options define OUTPUT_TYPE" in note for note in summary.notes)


@pytest.mark.parametrize("device", DEVICES)
def test_lists_headers_and_replaced_macros_in_one_kernel(keys, device):
    Path("h.h").write_text("#define OUTPUT_OFFSET 2\nfloat same(float v) { return v; }")
    head = '#include "h.h"\n#include "h.h"\n#define AT(list, n) list[n]\n__constant float TABLE[] = BOTH;'
    body = """
        const float gains[] = PLAIN, again[] = BOTH;
        #if OUTPUT_OFFSET == 1
        #elif OUTPUT_OFFSET == 2 || \\
            OUTPUT_OFFSET == 3
        out[i] = same(in[i]) * gains[1] * ACCUMULATOR_MAX_FUNC(again[0], ACCUMULATOR_VAL_MIN)
             * TABLE[0] * BOTH[i % 1] * AT(ORDER, ORDER_SIZE - 1) / 2;
        #endif"""
    defines = {"PLAIN": [0.5, 2], "BOTH": [1, 0], "ORDER": [0, "F / F"]}
    verify(**keys(body, head, defines=defines, options="-Werror", device=device, examples=2)).assert_passed()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("head", "defines"), [('#define NAME "h.h"', {}), ("", {"NAME": '"h.h"'})])
def test_an_edit_of_a_header_that_a_macro_names_changes_the_verdict(keys, device, head, defines):
    given = keys("out[i] = GAIN * in[i];", f"{head}\n#include NAME", defines=defines, device=device)
    for gain, verdict in ((1, "pass"), (2, "fail")):
        Path("h.h").write_text(f"#define GAIN {gain}")
        assert verify(**given).verdict == verdict


def test_a_default_gives_way_only_to_what_differs_between_cases(keys):
    head = "#ifndef OUTPUT_LENGTH\n#define OUTPUT_LENGTH 1\n#endif\n"
    head += "#ifndef OUTPUT_TYPE\n#define OUTPUT_TYPE float\n#endif"
    body, parameters = (
        "if (i < OUTPUT_LENGTH) out[i] = in[i];",
        "__global float *in, __global OUTPUT_TYPE *out",
    )
    summary = verify(**keys(body, head, parameters, output={"dtype": ["f32", "i32"]}, examples=4))
    summary.assert_passed()
    assert any("default for OUTPUT_LENGTH, OUTPUT_TYPE was not used" in note for note in summary.notes)
    assert verify(**keys(body, head, parameters, output={"dtype": "i32"})).verdict == "fail"


@pytest.mark.parametrize("device", DEVICES)
def test_none_gives_only_the_defines(keys, device):
    head = "#if defined(OUTPUT_TYPE) || defined(CAT) || defined(FP16_SUPPORTED)\n#error\n#endif"
    given = {"macros": "none", "defines": {"START": "INPUT0_OFFSET"}, "input0": {"pad": "b"}, "examples": 2}
    verify(**keys("out[i] = in[START + i];", head, device=device, **given)).assert_passed()


def test_none_gives_no_stand_ins(keys):
    with pytest.raises(Error, match=r"include/fetch\.cl' file not found"):
        verify(**keys(head='#include "include/fetch.cl"', macros="none"))


@pytest.mark.parametrize("device", DEVICES)
def test_a_division_of_get_index_reaches_only_its_last_term(keys, device):
    body = f"{PLACE} vstore2(vload2(@INPUT0_GET_INDEX(b, f, y, x)$ / 2, in), i / 2, out);"
    for brackets, verdict in (("()", "pass"), ("  ", "fail")):
        text = f"if (i % 2 == 0) {{ {body} }}".replace("@", brackets[0]).replace("$", brackets[1])
        assert verify(**keys(text, sizes={"X": 4}, device=device)).verdict == verdict


def test_get_index_has_the_fault_of_the_users_header(keys):
    given = keys(COPY, '#include "include/fetch.cl"', input0={**BLOCKED, "pad": "b"}, examples=5)
    verify(**given).assert_passed()
    Path("include").mkdir()
    Path("include/fetch.cl").write_text(
        "#define GET_DATA_B_FS_YX_FSV16_INDEX(t, b, f, y, x) "
        "((((b * ((t##_FEATURE_NUM + 15) / 16) + f / 16) * t##_SIZE_Y + y) * t##_SIZE_X + x) * 16 + f % 16)"
    )
    assert verify(**given).total.failures[0].details["cause"] == "padding ignored"


@pytest.mark.parametrize(
    ("device", "dtype"),
    [("emulator", "f16"), ("pocl", "f32"), pytest.param("intel", "f16", marks=pytest.mark.intel)],
)
def test_the_stand_ins_read_and_write_blocks(keys, device, dtype):
    head = '#include "include/include_all.cl"\n#include "include/unit_type.cl"\nREQD_SUB_GROUP_SIZE(16)'
    body = """
        const uint from = GET_DATA_BFYX_F16_INDEX(INPUT0, 0, i / 16 * 16, 0, 0);
        const uint to = GET_DATA_B_FS_YX_FSV16_INDEX(OUTPUT, 0, i / 16 * 16, 0, 0);
        const UNIT_TYPE2 pair = UNIT_BLOCK_READ2(in, from);
        UNIT_BLOCK_WRITE2(out, to, pair);
        uint x = 2;
        LOOP(2, x, DT_OUTPUT_BLOCK_WRITE(out, to + 16 * x, DT_INPUT_BLOCK_READ(in, from + 16 * x)));"""
    given = {"input0": {**BLOCKED, "dtype": dtype}, "output": BLOCKED, "sizes": {"B": 1, "Y": 1, "X": 4}}
    given |= {"global_size": "align(F, 16)", "local_size": 16, "device": device}
    verify(**keys(body, head, "__global UNIT_TYPE *in, __global UNIT_TYPE *out", **given)).assert_passed()


def test_a_block_access_that_is_allowed_follows_the_first_lane(keys):
    head = "__attribute__((intel_reqd_sub_group_size(8)))"
    body = "intel_sub_group_block_write(out + i, intel_sub_group_block_read(in + i));"
    parameters = "__global uint *in, __global uint *out"
    given = keys(body, head, parameters, dtype="u32", sizes={"X": 16}, local_size=16)
    assert verify(**given).total.failures[0].details["cause"] == "undefined behaviour"
    verify(**given, allow=["k.cl:5"]).assert_passed()


@pytest.mark.intel
def test_blocks_of_half_in_a_column_of_work_items(keys):
    head = '#include "include/unit_type.cl"\nREQD_SUB_GROUP_SIZE(16)'
    body = """for (uint p = 0; p < 4; p++)
        UNIT_BLOCK_WRITE(out, 64 * i + 16 * p, UNIT_BLOCK_READ(in, 64 * i + 16 * p));"""
    launch = {"sizes": {"X": 64}, "global_size": "B * F * Y, 16", "local_size": "1, 16", "device": "intel"}
    verify(**keys(body, head, "__global half *in, __global half *out", dtype="f16", **launch)).assert_passed()


def with_op(keys, body, op, params, **more):
    parameters = "__global INPUT0_TYPE *in, __global OUTPUT_TYPE *out"
    given = {"expect": None, "op": op, "params": params, "global_size": "OUTPUT_LENGTH", **more}
    return verify(**keys(body, parameters=parameters, **given))


@pytest.mark.parametrize(
    "function",
    [each if each in ("clamp", "selu") else pytest.param(each, marks=pytest.mark.slow) for each in FUNCTIONS],
)
def test_activation_is_the_ops_function(keys, function):
    params = {"function": function, **dict(zip(PARAMETERS_OF.get(function, ""), (2.0, 3.0), strict=False))}
    body = """
        const half2 pair = ACTIVATION_TYPED(UNIT, (half2)in[i], ACTIVATION_PARAMS_TYPED);
        out[i] = i % 2 ? pair.y : ACTIVATION(in[i], ACTIVATION_PARAMS);"""
    with_op(keys, body, "activation", params, dtype="f16", values="auto").assert_passed()


@pytest.mark.parametrize("mode", ["max", "average", "average_no_padding"])
def test_the_macros_of_pooling(keys, mode):
    body = f"""{PLACE}
        ACCUMULATOR_TYPE most = ACCUMULATOR_VAL_MIN, sum = ACCUMULATOR_VAL_ZERO, inside = 0;
        for (int j = 0; j < POOL_SIZE_X * POOL_SIZE_Y * POOL_SIZE_Z; j++) {{
            const int at = x * STRIDE_SIZE_X - PADDING_SIZE_X + j;
            if (CHECK_BOUNDRY && (at < 0 || at >= INPUT0_SIZE_X)) continue;
            const ACCUMULATOR_TYPE v = in[INPUT0_GET_INDEX(b, f, y, at)];
            most = ACCUMULATOR_MAX_FUNC(most, v), sum += v, inside++;
        }}
        #if MAX_POOLING
        out[i] = most;
        #elif AVG_POOLING && FIXED_KERNEL_DIVIDER
        out[i] = sum / POOL_SIZE_X;
        #elif AVG_POOLING && DYNAMIC_KERNEL_DIVIDER
        out[i] = sum / inside;
        #endif"""
    params = {"mode": mode, "size": [1, 2], "stride": [1, 2], "input_offset": [0, -1]}
    with_op(keys, body, "pooling", params, sizes={"X": 4}).assert_passed()


def test_a_list_parameter_takes_formulas_and_axes_that_no_input_has(keys):
    params, source = {"broadcast_sizes": ["2 * B", "F", "Y", "X"]}, {"shape": "1, F, Y, X"}
    summary = with_op(keys, "out[i] = in[i % INPUT0_LENGTH];", "broadcast", params, input0=source, examples=3)
    summary.assert_passed()
    assert any("B=2" in case for case in summary.settings["cases"])
