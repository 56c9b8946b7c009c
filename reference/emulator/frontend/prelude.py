"""What OpenCL C has before a program's first line, apart from the functions that clang declares itself."""

import functools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from clref.layouts.launch.program import SCALARS
from clref.reference.emulator.frontend import constants
from clref.reference.emulator.frontend.extensions import WIDTHS

FILE = "(prelude)"
DEVICE_VERSION = 300
_NEEDS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}
_FLOATS = {"half": ("HALF", "_H", "h"), "float": ("FLT", "_F", "f"), "double": ("DBL", "", "")}
"""The prefix of each type's limits, and the suffixes of its mathematical constants and of its literals."""
_MATHEMATICAL = {
    **{"E": math.e, "LOG2E": math.log2(math.e), "LOG10E": math.log10(math.e)},
    **{"LN2": math.log(2), "LN10": math.log(10), "SQRT2": math.sqrt(2), "SQRT1_2": math.sqrt(0.5)},
    **{"PI": math.pi, "PI_2": math.pi / 2, "PI_4": math.pi / 4, "1_PI": 1 / math.pi, "2_PI": 2 / math.pi},
    "2_SQRTPI": 2 / math.sqrt(math.pi),
}
_ADDRESS_SIZED = {"size_t": "ulong", "ptrdiff_t": "long", "intptr_t": "long", "uintptr_t": "ulong"}
_RECENT_FEATURES = (
    "generic_address_space",
    "program_scope_global_variables",
    "atomic_order_acq_rel",
    "atomic_order_seq_cst",
    "atomic_scope_device",
    "atomic_scope_all_devices",
    "work_group_collective_functions",
    "read_write_images",
    "images",
)
_MACROS = {
    "__OPENCL_VERSION__": DEVICE_VERSION,
    "__IMAGE_SUPPORT__": 1,
    "NULL": "((void*)0)",
    "CHAR_BIT": 8,
    "CHAR_MAX": "SCHAR_MAX",
    "CHAR_MIN": "SCHAR_MIN",
    "MAXFLOAT": "FLT_MAX",
    "HUGE_VALF": "(__builtin_inff())",
    "HUGE_VAL": "(__builtin_inf())",
    "INFINITY": "(__builtin_inff())",
    # The runtimes' NAN has every bit of its payload set.
    "NAN": '(__builtin_nanf("0x3fffff"))',
    "FP_ILOGB0": "INT_MIN",
    "FP_ILOGBNAN": "INT_MAX",
    "__kernel_exec(size, type)": "__kernel __attribute__((work_group_size_hint(size, 1, 1))) "
    "__attribute__((vec_type_hint(type)))",
    "kernel_exec(size, type)": "__kernel_exec(size, type)",
    **constants.FENCES,
    **constants.SAMPLER_BITS,
    **constants.CHANNEL_ORDERS,
    **constants.CHANNEL_TYPES,
}
_RECENT_MACROS = {"ATOMIC_VAR_INIT(value)": "(value)", "ATOMIC_FLAG_INIT": 0}


def features(extensions: frozenset[str], version: int) -> list[str]:
    """The extensions and optional features that a kernel is told of, each of which is a macro."""
    found = list(_RECENT_FEATURES) if version >= 200 else []
    if version >= 300 and "cl_khr_fp64" in extensions:
        found.append("fp64")
    if version >= 300 and "cl_khr_subgroups" in extensions:
        found.append("subgroups")
    if "cl_khr_integer_dot_product" in extensions:
        found += ["integer_dot_product_input_4x8bit", "integer_dot_product_input_4x8bit_packed"]
    return [*sorted(extensions), *(f"__opencl_c_{each}" for each in found)]


def switches(extensions: frozenset[str], version: int) -> list[str]:
    """The macros by which clang decides which built-in functions there are."""
    found = features(extensions, version)
    if version < 200:
        found.append("__opencl_c_named_address_space_builtins")
    if extensions & {"cl_khr_subgroups", "cl_intel_subgroups"}:
        found.append("__opencl_subgroup_builtins")
    return found


@functools.lru_cache(16)
def prelude(extensions: frozenset[str], version: int) -> str:
    scalars = [name for name in SCALARS if name not in _NEEDS or _NEEDS[name] in extensions]
    vectors = [scalar + width for scalar in scalars for width in WIDTHS]
    macros = _MACROS | _integer_limits() | (_RECENT_MACROS if version >= 200 else {})
    for name in _FLOATS:
        if name in scalars:
            macros |= _float_constants(name)
    macros |= {
        f"as_{name}(...)": f"__builtin_astype((__VA_ARGS__), {name})" for name in (*vectors, *_ADDRESS_SIZED)
    }
    lines = [
        f'#line 1 "{FILE}"',
        *(f"#pragma OPENCL EXTENSION {name} : enable" for name in _NEEDS.values() if name in extensions),
        *_types(scalars, version),
        "int printf(__constant const char*, ...);" if version >= 120 else "",
        *(f"#define {name} {value}" for name, value in macros.items()),
    ]
    return "\n".join(lines) + "\n"


def _types(scalars: list[str], version: int) -> Iterator[str]:
    yield from (f"typedef unsigned {name} u{name};" for name in ("char", "short", "int", "long"))
    yield from (f"typedef {base} {name};" for name, base in _ADDRESS_SIZED.items())
    for scalar in scalars:
        for width in WIDTHS[1:]:
            yield f"typedef {scalar} {scalar}{width} __attribute__((ext_vector_type({width})));"
    yield "typedef uint cl_mem_fence_flags;"
    # Sub-group barriers take a scope in every version.
    yield _enum("memory_scope", constants.MEMORY_SCOPES)
    if version >= 200:
        yield _enum("memory_order", constants.MEMORY_ORDERS)


def _enum(name: str, values: Mapping[str, int]) -> str:
    members = ", ".join(f"{member} = {value}" for member, value in values.items())
    return f"typedef enum {name} {{ {members} }} {name};"


def _integer_limits() -> dict[str, object]:
    limits: dict[str, object] = {"UCHAR_MAX": 255, "USHRT_MAX": 65535}
    limits |= {"UINT_MAX": f"{2**32 - 1}U", "ULONG_MAX": f"{2**64 - 1}UL"}
    for name, bits, suffix in (("SCHAR", 8, ""), ("SHRT", 16, ""), ("INT", 32, ""), ("LONG", 64, "L")):
        largest = f"{2 ** (bits - 1) - 1}{suffix}"
        limits |= {f"{name}_MAX": largest, f"{name}_MIN": f"(-{largest} - 1)"}
    return limits


def _float_constants(name: str) -> dict[str, object]:
    prefix, suffix, letter = _FLOATS[name]
    info = np.finfo(np.dtype(SCALARS[name]))
    largest, smallest = float(info.max), float(info.smallest_normal)
    # A double's literal has no suffix, so -cl-single-precision-constant makes it a float, as on a device.
    limits = {
        "DIG": math.floor(info.nmant * math.log10(2)),
        "MANT_DIG": info.nmant + 1,
        "MAX_10_EXP": math.floor(math.log10(largest)),
        "MAX_EXP": info.maxexp,
        "MIN_10_EXP": f"({math.ceil(math.log10(smallest))})",
        "MIN_EXP": f"({info.minexp + 1})",
        "RADIX": 2,
        "MAX": largest.hex() + letter,
        "MIN": smallest.hex() + letter,
        "EPSILON": float(info.eps).hex() + letter,
    }
    found: dict[str, object] = {f"{prefix}_{key}": value for key, value in limits.items()}
    return found | {f"M_{key}{suffix}": value.hex() + letter for key, value in _MATHEMATICAL.items()}
