"""Each built-in function of OpenCL C either exists in all its overloads, or is named as a limit."""

import itertools
import re

import numpy as np
import pytest

from clref.layouts.errors import BuildError, EmulatorLimit
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator.frontend import extensions, overloads
from clref.reference.emulator.frontend.compiler import compile_program
from clref.reference.emulator.frontend.extensions import EXTENSIONS
from clref.reference.emulator.frontend.functions import OTHER_IMAGES
from clref.reference.emulator.frontend.options import Dialect
from clref.reference.emulator.program import Translation
from clref.reference.emulator.translate import kernel_routine
from tests.reference.emulator.builtins.acting import ACTING
from tests.reference.emulator.builtins.computing import COMPUTING, sweep_of
from tests.reference.emulator.builtins.imaging import IMAGING

_MATHS = """acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign
    cos cosh cospi erfc erf exp exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod fract frexp hypot ilogb
    ldexp lgamma lgamma_r log log2 log10 log1p logb mad maxmag minmag modf nan nextafter pow pown powr
    remainder remquo rint rootn round rsqrt sin sincos sinh sinpi sqrt tan tanh tanpi tgamma trunc
    {half,native}_{cos,divide,exp,exp2,exp10,log,log2,log10,powr,recip,rsqrt,sin,sqrt,tan}"""
_ATOMICS = """{atomic,atom}_{add,sub,xchg,inc,dec,cmpxchg,min,max,and,or,xor}"""
_RECENT_ATOMICS = """atomic_{init,work_item_fence} atomic_fetch_{add,sub,or,xor,and,min,max}{,_explicit}
    atomic_{store,load,exchange,flag_test_and_set,flag_clear}{,_explicit}
    atomic_compare_exchange_{strong,weak}{,_explicit}"""
_COLLECTIVES = "{all,any,broadcast,barrier}", "{reduce,scan_inclusive,scan_exclusive}_{add,min,max}"
# By the specification's sections. The conversions are left to their sweeps, which spell out their names.
STANDARD = {
    "work-items": """get_{work_dim,num_groups,group_id,global_offset,enqueued_local_size}
        get_{global,local}_{size,id,linear_id} get_{,max_}sub_group_size get_{,enqueued_}num_sub_groups
        get_sub_group_{,local_}id""",
    "maths": _MATHS,
    "integers": """abs abs_diff add_sat hadd rhadd clamp clz ctz mad_hi mad_sat max min mul_hi rotate sub_sat
        upsample popcount mad24 mul24 dot_acc_sat dot{,_acc_sat}_4x8packed_{uu_uint,ss_int,us_int,su_int}""",
    "common": "degrees mix radians step smoothstep sign",
    "geometric": "cross dot {,fast_}{distance,length,normalize}",
    "relational": """is{equal,notequal,greater,greaterequal,less,lessequal,lessgreater,finite,inf,nan,normal}
        is{,un}ordered signbit any all bitselect select shuffle shuffle2""",
    "vector access": """v{load,store}{2,3,4,8,16} vload_half vload{,a}_half{2,3,4,8,16}
        vstore_half{,_rte,_rtz,_rtp,_rtn} vstore{,a}_half{2,3,4,8,16}{,_rte,_rtz,_rtp,_rtn}""",
    "memory": """barrier {,read_,write_}mem_fence get_fence prefetch wait_group_events
        async_work_group_{,strided_}copy""",
    "atomics": f"{_ATOMICS} {_RECENT_ATOMICS}",
    "images": "{read,write}_image{f,h,i,ui} get_image_{width,height,dim,channel_order,channel_data_type}",
    "groups": " ".join(f"{{work,sub}}_group_{each}" for each in _COLLECTIVES)
    + " sub_group_shuffle{,_xor,_up,_down}",
}
_OTHER_IMAGES = re.compile(OTHER_IMAGES)


def spelt_out(patterns):
    for pattern in patterns.split():
        choices = [each.split(",") for each in re.split("[{}]", pattern)]
        yield from map("".join, itertools.product(*choices))


def test_each_function_of_the_standard_is_swept():
    computing = [sweep_of(*each) for each in COMPUTING if each[1:] in {("float", 4), ("int", 4), ("uint", 1)}]
    called = {name for each in (*computing, *ACTING, *IMAGING) for name in re.findall(r"(\w+)\(", each.text)}
    assert set(spelt_out(" ".join(STANDARD.values()))) - called == set()


def translate_calls(declarations):
    """A function for each declaration passes its parameters on. Gives how many there are."""
    functions, calls = [], []
    for number, (name, listed) in enumerate(re.findall(r"(\w+)\(([^()]*)\);", declarations)):
        types = [each for each in listed.split(", ") if each not in ("", "void")]
        parameters = ", ".join(f"{each} p{place}" for place, each in enumerate(types))
        arguments = ", ".join(f"p{place}" for place in range(len(types)))
        functions.append(f"void f{number}({parameters}) {{ {name}({arguments}); }}")
        calls.append(f"f{number}")
    translation = Translation(compile_program(KernelSource("\n".join(functions), ("-cl-std=CL3.0",)), ""))
    return len([kernel_routine(translation, each) for each in calls])


@pytest.mark.slow
@pytest.mark.parametrize("section", STANDARD)
def test_each_overload_that_the_compiler_knows_exists(section):
    declarations = ""
    for name in spelt_out(STANDARD[section]):
        found = overloads._declarations(name, Dialect(300, frozenset(EXTENSIONS))).splitlines()
        assert found, name
        declarations += "\n".join(each for each in found if not _OTHER_IMAGES.search(each))
    assert translate_calls(declarations) == declarations.count(";")


@pytest.mark.slow
def test_each_overload_of_intels_functions_exists():
    declarations = "".join(extensions.declarations(frozenset(EXTENSIONS), 300).values())
    assert translate_calls(declarations) == declarations.count(";")


@pytest.mark.parametrize(
    ("parameter", "statement", "named"),
    [
        ("read_only image3d_t p", "read_imagef(p, (int4)0);", "images of the type image3d_t"),
        ("read_only image2d_array_t p", "get_image_array_size(p);", "image2d_array_t"),
        ("write_only image2d_array_t p", "write_imagef(p, (int4)0, 0);", "image2d_array_t"),
        ("write_only image3d_t p", "write_imagef(p, (int4)0, 0);", "image3d_t"),
        ("read_only image2d_msaa_t p", "read_imagef(p, (int2)0, 1);", "image2d_msaa_t"),
        ("int p", "get_kernel_work_group_size(^{});", "device enqueue"),
        ("read_only image2d_depth_t p", "read_imagef(p, (int2)0);", "image2d_depth_t"),
        ("read_only pipe int p", "int v; read_pipe(p, &v);", "pipes"),
        ("int p", "enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{});", "device enqueue"),
        ("int p", "sub_group_ballot(p);", "sub_group_ballot"),
        ("int p", "sub_group_non_uniform_reduce_add(p);", "sub_group_non_uniform_reduce_add"),
        ("int p", "bit_reverse(p);", "bit_reverse"),
        ("int p", "work_group_reduce_mul(p);", "work_group_reduce_mul"),
        ("global atomic_float *p", "atomic_fetch_add(p, 1.0f);", "atomic arithmetic on floats"),
        ("int p", "intel_sub_group_f16_f16_matrix_mad_k16(p, p, p);", "a vendor's own"),
        ("int p", '__asm__ volatile("nop");', "inline assembly"),
    ],
)
@pytest.mark.parametrize("options", ["", "-cl-std=CL2.0"])
def test_what_is_lacking_is_named_as_a_limit(emulate, parameter, statement, named, options):
    with pytest.raises(EmulatorLimit, match=re.escape(named)):
        emulate(f"kernel void k({parameter}) {{\n{statement} }}", options=options, p=np.int32(0))


@pytest.mark.parametrize("name", ["convert_float", "frexp", "dot", "work_group_all", "atomic_add", "mine"])
def test_a_function_that_is_only_declared_is_not_taken_for_a_built_in_one(emulate, name):
    with pytest.raises((BuildError, EmulatorLimit), match=name):
        emulate(f"int {name}(int); kernel void k() {{ {name}(1); }}")
