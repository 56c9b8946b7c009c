import numpy as np
import pytest

from clref.layouts.errors import BuildError, InputError
from clref.reference.emulator.frontend.extensions import EXTENSIONS
from clref.reference.emulator.settings import Settings

ANNOUNCED = "".join(f"#ifdef {name}\n+ (1 << {bit})\n#endif\n" for bit, name in enumerate(EXTENSIONS))


def only(*names):
    return Settings(frozenset(names))


@pytest.mark.parametrize("options", ["", "-cl-std=CL2.0", "-cl-std=CL3.0"])
@pytest.mark.parametrize("bits", [0, 0x55555, 0xAAAAA, 2 ** len(EXTENSIONS) - 1])
def test_a_kernel_sees_just_the_extensions_that_are_asked_for(value_of, options, bits):
    names = [name for bit, name in enumerate(EXTENSIONS) if bits >> bit & 1]
    assert value_of(f"0\n{ANNOUNCED}", options=options, settings=only(*names)) == bits


@pytest.mark.parametrize(
    ("extension", "expression"),
    [
        ("cl_khr_fp16", "fabs((half2)-1).x"),
        ("cl_khr_fp64", "fabs((double2)-1).x"),
        ("cl_khr_subgroups", "sub_group_reduce_add(1)"),
        ("cl_khr_subgroup_shuffle", "sub_group_shuffle(1, 0)"),
        ("cl_khr_subgroup_shuffle_relative", "sub_group_shuffle_up(1, 0)"),
        ("cl_intel_subgroups", "intel_sub_group_shuffle(get_sub_group_size(), 0)"),
        ("cl_intel_subgroups_short", "intel_sub_group_reduce_add((short)1)"),
        ("cl_khr_integer_dot_product", "dot_4x8packed_uu_uint(1, 1)"),
    ],
)
def test_an_extension_brings_its_functions(value_of, extension, expression):
    assert value_of(expression, settings=only(extension)) == 1
    with pytest.raises(BuildError):
        value_of(expression, settings=only())


def test_halves_can_be_stored_without_half_arithmetic(value_of):
    expression = "(vstore_half(3.0f, 0, (global half *)out), vload_half(0, (global half *)out))"
    assert value_of(expression, settings=only()) == 3


def test_an_unknown_extension_is_refused(value_of):
    with pytest.raises(InputError, match=r"no extension .cl_khr_fp17.; it has cl_khr_fp16"):
        value_of("1", settings=only("cl_khr_fp17"))


def test_a_name_that_a_macro_pastes_together_is_declared(value_of):
    assert value_of("CALL(shuffle)(4, 0)", "#define CALL(name) intel_sub_group_##name") == 4


@pytest.mark.parametrize("name", ["abs", "clz", "popcount"])
def test_a_users_overload_leaves_the_built_in_ones(value_of, name):
    head = (
        f"typedef struct {{ int x; }} box; __attribute__((overloadable)) int {name}(box b) {{ return 100; }}"
    )
    assert value_of(f"{name}((box){{1}}) + {name}(1)", head) == 100 + (31 if name == "clz" else 1)


def test_a_user_may_overload_an_atomic_function_for_floats(value_of):
    head = "__attribute__((overloadable)) float atomic_fetch_add(global float *p, float v) { return v; }"
    calls = "atomic_fetch_add((global atomic_long *)out, 2L) + atomic_fetch_add((global float *)out, 5.0f)"
    assert value_of(calls, head, options="-cl-std=CL2.0") == 5


def test_the_constants_have_their_values(emulate):
    right = {"FLT_MAX": np.finfo("f4").max, "DBL_MIN": np.finfo("f8").tiny, "HALF_EPSILON": 2**-10}
    right |= {"M_PI_F": np.float32(np.pi), "M_E": np.e, "M_LN2_H": np.float16(np.log(2)), "HUGE_VAL": np.inf}
    right |= {
        "FLT_DIG": 6,
        "DBL_MIN_10_EXP": -307,
        "HALF_MIN_EXP": -13,
        "FLT_MAX_EXP": 128,
        "HALF_MANT_DIG": 11,
    }
    right |= {"CHAR_MIN": -128, "LONG_MIN": -(2**63), "UINT_MAX": 2**32 - 1, "FP_ILOGB0": -(2**31)}
    body = "".join(f"out[{place}] = {name};" for place, name in enumerate(right))
    result = emulate(f"kernel void k(global double *out) {{ {body} }}", out=np.zeros(len(right)))
    assert dict(zip(right, result.out.tolist(), strict=True)) == {
        name: float(each) for name, each in right.items()
    }
