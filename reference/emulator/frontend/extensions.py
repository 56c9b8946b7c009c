"""The extensions that the emulator has, and the declarations of their functions that clang lacks."""

import functools
from collections.abc import Iterator

EXTENSIONS = (
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_byte_addressable_store",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_subgroups",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroup_extended_types",
    "cl_intel_subgroups",
    "cl_intel_subgroups_short",
    "cl_intel_subgroups_char",
    "cl_intel_subgroups_long",
    "cl_intel_subgroup_local_block_io",
    "cl_intel_required_subgroup_size",
    "cl_khr_integer_dot_product",
)
WIDTHS = ("", "2", "3", "4", "8", "16")
_BLOCK_WIDTHS = ("", "2", "4", "8", "16")
_SHUFFLED = {
    "cl_intel_subgroups": ("int", "uint", "float", "long", "ulong"),
    "cl_intel_subgroups_short": ("short", "ushort"),
    "cl_intel_subgroups_char": ("char", "uchar"),
    "cl_khr_fp16": ("half",),
    "cl_khr_fp64": ("double",),
}
_BLOCKS = (
    ("cl_intel_subgroups", "", "uint"),
    ("cl_intel_subgroups", "_ui", "uint"),
    ("cl_intel_subgroups_short", "_us", "ushort"),
    ("cl_intel_subgroups_char", "_uc", "uchar"),
    ("cl_intel_subgroups_long", "_ul", "ulong"),
)


@functools.lru_cache(16)
def declarations(extensions: frozenset[str], version: int) -> dict[str, str]:
    """By the stem of their names, the declarations of each family of functions."""
    if not any(name.startswith("cl_intel_subgroups") for name in extensions):
        return {}
    families = {
        "intel_sub_group_shuffle": _shuffles(extensions),
        "intel_sub_group_block_read": _block_reads(extensions, version),
        "intel_sub_group_block_write": _block_writes(extensions, version),
        "intel_sub_group_broadcast": _broadcasts(extensions),
        "intel_sub_group_reduce": _collectives(extensions, ("reduce",)),
        "intel_sub_group_scan": _collectives(extensions, ("scan_inclusive", "scan_exclusive")),
    }
    return {
        stem: "".join(f"__attribute__((overloadable)) {each};\n" for each in family)
        for stem, family in families.items()
    }


def _shuffles(extensions: frozenset[str]) -> Iterator[str]:
    scalars = [each for name, types in _SHUFFLED.items() if name in extensions for each in types]
    for type_ in (scalar + width for scalar in scalars for width in WIDTHS):
        for suffix in ("", "_xor"):
            yield f"{type_} intel_sub_group_shuffle{suffix}({type_}, uint)"
        for suffix in ("_down", "_up"):
            yield f"{type_} intel_sub_group_shuffle{suffix}({type_}, {type_}, uint)"


def _blocks(extensions: frozenset[str], version: int, access: str) -> Iterator[tuple[str, str, str]]:
    """The suffix of each function's name, the type of its data, and the parameters that say where."""
    spaces = ("__global", "__local") if "cl_intel_subgroup_local_block_io" in extensions else ("__global",)
    accesses = (access, "__read_write") if version >= 200 else (access,)
    const = "const " if access == "__read_only" else ""
    for extension, suffix, scalar in _BLOCKS:
        if extension in extensions:
            places = [f"{const}{space} {scalar}*" for space in spaces]
            places += [f"{each} image2d_t, int2" for each in accesses]
            yield from (
                (suffix + width, scalar + width, place) for width in _BLOCK_WIDTHS for place in places
            )


def _block_reads(extensions: frozenset[str], version: int) -> Iterator[str]:
    for suffix, type_, place in _blocks(extensions, version, "__read_only"):
        yield f"{type_} intel_sub_group_block_read{suffix}({place})"


def _block_writes(extensions: frozenset[str], version: int) -> Iterator[str]:
    for suffix, type_, place in _blocks(extensions, version, "__write_only"):
        yield f"void intel_sub_group_block_write{suffix}({place}, {type_})"


def _narrow_scalars(extensions: frozenset[str]) -> list[str]:
    narrow = ("cl_intel_subgroups_short", "cl_intel_subgroups_char")
    return [each for name in narrow if name in extensions for each in _SHUFFLED[name]]


def _broadcasts(extensions: frozenset[str]) -> Iterator[str]:
    for type_ in (scalar + width for scalar in _narrow_scalars(extensions) for width in WIDTHS):
        yield f"{type_} intel_sub_group_broadcast({type_}, uint)"


def _collectives(extensions: frozenset[str], kinds: tuple[str, ...]) -> Iterator[str]:
    for type_ in _narrow_scalars(extensions):
        for kind in kinds:
            yield from (f"{type_} intel_sub_group_{kind}_{op}({type_})" for op in ("add", "min", "max"))
