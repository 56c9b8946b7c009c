"""The macros of clDNN that depend on no tensor: those of its host, and stand-ins for those of its headers."""

import functools
from collections.abc import Collection

from clref.layouts.cldnn.macros import C_LIMITS, Macros
from clref.layouts.dtypes import F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, DataType

BASIC: Macros = {
    "CLREF_PASTE(a, b)": "a##b",
    "CLREF_CAT(a, b)": "CLREF_PASTE(a, b)",
    "CAT(a, b)": "CLREF_PASTE(a, b)",
    **{f"CLREF_WIDTH_{count}": "" if count == 1 else count for count in ("", 1, 2, 3, 4, 8, 16, 32)},
    "CLREF_WIDTH_OF(n)": "CLREF_WIDTH_##n",
    "CLREF_VECTOR(type, n)": "CLREF_CAT(type, CLREF_WIDTH_OF(n))",
    "MAKE_VECTOR_TYPE(type, n)": "CLREF_VECTOR(type, n)",
    "FUNC(name)": "CLREF_FUNC_##name",
    "FUNC_CALL(name)": "CLREF_FUNC_##name",
    "ACCUMULATOR_TYPE": "float",
    "ACCUMULATOR_TYPE_ZERO": "((ACCUMULATOR_TYPE)0)",
    "TO_ACCUMULATOR_TYPE(v)": "((ACCUMULATOR_TYPE)(v))",
    "NL_M": "0.0f",
    "NL_N": "0.0f",
    "CLREF_ACTIVATE(v, m, n, ...)": "(v)",
    "CLREF_APPLY(...)": "CLREF_ACTIVATE(__VA_ARGS__, NL_M, NL_N, 0)",
    "ACTIVATION(...)": "CLREF_APPLY(__VA_ARGS__)",
    "ACTIVATION_PARAMS": "NL_M, NL_N",
}

_IN_OPENCL_C = (F16, F32, F64, I8, U8, I16, U16, I32, U32, I64, U64)
_FACTS = ("size", "least", "most", "is_float", "MAX", "MIN", "ABS", "sat")


def _facts_of(dtype: DataType) -> str:
    least, most = C_LIMITS[dtype.c_name]
    functions = "fmax, fmin, fabs, " if dtype.is_float else "max, min, abs, _sat"
    return f"{dtype.size_bytes}, {least}, {most}, {int(dtype.is_float)}, {functions}"


TYPE_FACTS: Macros = {
    **{f"CLREF_OF_{dtype.c_name}(pick)": f"pick({_facts_of(dtype)})" for dtype in _IN_OPENCL_C},
    **{f"CLREF_PICK_{fact}({', '.join(_FACTS)})": fact for fact in _FACTS},
    "CLREF_FACT(type, fact)": "CLREF_CAT(CLREF_OF_, type)(CLREF_PICK_##fact)",
}
_BLOCK_WIDTHS = ("", "2", "4", "8", "16")
_MOST_REPEATS = 64


def following_type(name: str) -> Macros:
    """For a type that only the preprocessor knows, such as ACCUMULATOR_TYPE. These need TYPE_FACTS."""
    kind = f"{name}_TYPE"
    return {
        f"{kind}_SIZE": f"CLREF_FACT({kind}, size)",
        f"{name}_IS_FP": f"CLREF_FACT({kind}, is_float)",
        f"{name}_VAL_ZERO": f"(({kind})0)",
        f"{name}_VAL_ONE": f"(({kind})1)",
        f"{name}_VAL_MIN": f"(({kind})CLREF_FACT({kind}, least))",
        f"{name}_VAL_MAX": f"(({kind})CLREF_FACT({kind}, most))",
        f"TO_{kind}(v)": f"CLREF_CAT(convert_, {kind})(v)",
        f"TO_{kind}_SAT(v)": f"CLREF_CAT(CLREF_CAT(convert_, {kind}), CLREF_FACT({kind}, sat))(v)",
        f"AS_{kind}(v)": f"CLREF_CAT(as_, {kind})(v)",
        **{f"{name}_{each}_FUNC": f"CLREF_FACT({kind}, {each})" for each in ("MAX", "MIN", "ABS")},
    }


def host_families(words: Collection[str]) -> Macros:
    """What the host gives only to some kernels. A family comes whole if one of its macros is named."""
    macros = Macros()
    for names, family in _families():
        if not names.isdisjoint(words):
            macros |= family
    return macros


@functools.cache
def _families() -> list[tuple[set[str], Macros]]:
    """Each with the names that only it defines."""
    counts = range(1, _MOST_REPEATS + 1)
    loop: Macros = {
        "LOOP(n, counter, step)": "CLREF_CAT(LOOP, n)((counter), (step))",
        "LOOP0(counter, step)": "",
        **{f"LOOP{n}(counter, step)": f"LOOP{n - 1}(counter, step) (step); (counter)++;" for n in counts},
    }
    constant_loop: Macros = {
        "CONST_LOOP(n, step)": "CLREF_CAT(CONST_LOOP_, n)(step)",
        **{f"CONST_LOOP_{n}(step)": f"CONST_LOOP_{n - 1}(step); step({n - 1})" for n in counts},
        "CONST_LOOP_1(step)": "step(0)",
    }
    # Some kernels put a type's name before the value and the two parameters.
    activations: Macros = {
        "CLREF_FIFTH(a, b, c, d, e, ...)": "e",
        "CLREF_APPLY_TYPED(type, ...)": "CLREF_APPLY(__VA_ARGS__)",
        "CLREF_APPLY_ANY(...)": "CLREF_FIFTH(__VA_ARGS__, CLREF_APPLY_TYPED, "
        "CLREF_APPLY, CLREF_APPLY, CLREF_APPLY, 0)(__VA_ARGS__)",
    }
    for suffix in ("_KERNEL", "_TYPED"):
        activations |= {
            f"{name}{suffix}(...)": "CLREF_APPLY_ANY(__VA_ARGS__)"
            for name in ("ACTIVATION", "ACTIVATION_FUNC")
        }
        activations |= {
            f"ACTIVATION_PARAMS{suffix}": "NL_M, NL_N",
            f"NL_M{suffix}": "NL_M",
            f"NL_N{suffix}": "NL_N",
        }
    families = [
        loop,
        constant_loop,
        activations,
        TYPE_FACTS | following_type("ACCUMULATOR"),
        TYPE_FACTS | {"ACTIVATION_TYPE": "float"} | following_type("ACTIVATION"),
    ]
    shared = TYPE_FACTS.keys() | BASIC.keys()
    return [({head.partition("(")[0] for head in family.keys() - shared}, family) for family in families]


@functools.cache
def header_stand_ins() -> Macros:
    """For common.cl, data_types.cl, unit_type.cl and the later headers for sub-groups."""
    macros: Macros = {
        **TYPE_FACTS,
        "CAT_FUNC(a, b)": "CLREF_CAT(CLREF_FUNC_, CLREF_PASTE(a, b))",
        "CAT_FUNC_CALL(a, b)": "CLREF_CAT(CLREF_FUNC_, CLREF_PASTE(a, b))",
        "OFFSET_GLOBAL_PTR(type, p, bytes)": "((__global type *)((bytes) + (__global uchar *)(p)))",
        "MULTIPLY_OFFSET(type, count)": "(sizeof(type) * (count))",
        "ASSUME_HINT(fact)": "((void)0)",
        "CLREF_AS(type, v)": "CLREF_CAT(as_, type)(v)",
        "AS_TYPE(type, v)": "CLREF_AS(type, v)",
        "TYPE_SIZE(type)": "CLREF_FACT(type, size)",
        "CEIL_DIV(n, step)": "(((n) + (step) - 1) / (step))",
        "ALIGN(n, step)": "(((n) + (step) - 1) / (step) * (step))",
        "unroll_for": "__attribute__((opencl_unroll_hint)) for",
        "REQD_SUB_GROUP_SIZE(n)": "__attribute__((intel_reqd_sub_group_size(n)))",
        "DECLARE_SAMPLER": "const sampler_t imageSampler = "
        "CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP | CLK_NORMALIZED_COORDS_FALSE",
        "CLREF_TEXEL_0": "f",
        "CLREF_TEXEL_1": "h",
        "CLREF_ON_IMAGE(verb)": "CLREF_CAT(verb##_image, CLREF_CAT(CLREF_TEXEL_, FP16_UNIT_USED))",
        "IMAGE_READ(image, at)": "CLREF_ON_IMAGE(read)(image, imageSampler, at)",
        "IMAGE_WRITE(image, at, v)": "CLREF_ON_IMAGE(write)(image, at, v)",
        "_sub_group_shuffle(v, lane)": "intel_sub_group_shuffle(v, lane)",
        **{
            f"_sub_group_shuffle_{way}(a, b, n)": f"intel_sub_group_shuffle_{way}(a, b, n)"
            for way in ("up", "down")
        },
    }
    for size, bits, suffix in (
        (1, "uchar", "_uc"),
        (2, "ushort", "_us"),
        (4, "uint", ""),
        (8, "ulong", "_ul"),
    ):
        macros |= {f"CLREF_BITS_{size}": bits, f"CLREF_SUFFIX_{size}": suffix}
        for name in (
            f"sub_group_block_{verb}{suffix}{n}" for verb in ("read", "write") for n in _BLOCK_WIDTHS
        ):
            macros[f"_{name}"] = f"intel_{name}"
    macros |= {
        "CLREF_BITS(type)": "CLREF_CAT(CLREF_BITS_, CLREF_FACT(type, size))",
        "CLREF_BLOCK_CALL(verb, type, n)": "CLREF_CAT(intel_sub_group_block_##verb, "
        "CLREF_VECTOR(CLREF_CAT(CLREF_SUFFIX_, CLREF_FACT(type, size)), n))",
        "CLREF_READ(space, type, n, p, at)": "CLREF_AS(CLREF_VECTOR(type, n), "
        "CLREF_BLOCK_CALL(read, type, n)((const space CLREF_BITS(type) *)(p) + (at)))",
        "CLREF_WRITE(space, type, n, p, at, v)": "CLREF_BLOCK_CALL(write, type, n)"
        "((space CLREF_BITS(type) *)(p) + (at), CLREF_AS(CLREF_VECTOR(CLREF_BITS(type), n), v))",
        "UNIT_BLOCK_RW_TYPE": "CLREF_BITS(UNIT_TYPE)",
    }
    for suffix, space in (("", "__global"), ("_SLM", "__local")):
        macros[f"BLOCK_READN{suffix}(type, n, p, at)"] = f"CLREF_READ({space}, type, n, p, at)"
        macros[f"BLOCK_WRITEN{suffix}(type, n, p, at, v)"] = f"CLREF_WRITE({space}, type, n, p, at, v)"
    owners = {
        "UNIT": "UNIT",
        "DT_INPUT": "INPUT0",
        **{f"DT_{name}": name for name in ("OUTPUT", "BIAS", "FILTER")},
    }
    for n in _BLOCK_WIDTHS:
        for prefix, owner in owners.items():
            macros[f"{prefix}_BLOCK_READ{n}(p, at)"] = f"CLREF_READ(__global, {owner}_TYPE, {n or 1}, p, at)"
            macros[f"{prefix}_BLOCK_WRITE{n}(p, at, v)"] = (
                f"CLREF_WRITE(__global, {owner}_TYPE, {n or 1}, p, at, v)"
            )
        macros[f"BLOCK_READ_UC_{n or 1}(p)"] = f"intel_sub_group_block_read_uc{n}(p)"
        macros[f"BLOCK_WRITE_UC_{n or 1}(p, v)"] = f"intel_sub_group_block_write_uc{n}(p, v)"
        macros |= {
            f"UNIT_BLOCK_{verb.upper()}_FUNC{n}": f"CLREF_BLOCK_CALL({verb}, UNIT_TYPE, {n or 1})"
            for verb in ("read", "write")
        }
        macros |= {
            f"{kind}{n}": f"CLREF_VECTOR({kind}, {n})" for kind in ("UNIT_TYPE", "UNIT_BLOCK_RW_TYPE") if n
        }
    return macros
