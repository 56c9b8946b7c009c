"""The values that a kernel sees for OpenCL C's flags and enums, for those who have to decode them."""

FENCES = {"CLK_LOCAL_MEM_FENCE": 1, "CLK_GLOBAL_MEM_FENCE": 2, "CLK_IMAGE_MEM_FENCE": 4}

ADDRESS_MODE_MASK = 0xE
SAMPLER_BITS = {
    "CLK_NORMALIZED_COORDS_FALSE": 0,
    "CLK_NORMALIZED_COORDS_TRUE": 1,
    "CLK_ADDRESS_NONE": 0,
    "CLK_ADDRESS_CLAMP_TO_EDGE": 2,
    "CLK_ADDRESS_CLAMP": 4,
    "CLK_ADDRESS_REPEAT": 6,
    "CLK_ADDRESS_MIRRORED_REPEAT": 8,
    "CLK_FILTER_NEAREST": 0x10,
    "CLK_FILTER_LINEAR": 0x20,
}


def _numbered(prefix: str, names: str, first: int) -> dict[str, int]:
    return {prefix + name: number for number, name in enumerate(names.split(), first)}


# Both are numbered as in the host's API.
CHANNEL_ORDERS = _numbered(
    "CLK_",
    "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx DEPTH DEPTH_STENCIL "
    "sRGB sRGBx sRGBA sBGRA ABGR",
    0x10B0,
)
CHANNEL_TYPES = _numbered(
    "CLK_",
    "SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 UNORM_INT_101010 "
    "SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16 UNSIGNED_INT32 HALF_FLOAT FLOAT "
    "UNORM_INT24 UNORM_INT_101010_2",
    0x10D0,
)

MEMORY_ORDERS = {"memory_order_relaxed": 0} | _numbered("memory_order_", "acquire release acq_rel seq_cst", 2)
MEMORY_SCOPES = _numbered("memory_scope_", "work_item work_group device all_svm_devices sub_group", 0) | {
    "memory_scope_all_devices": 3
}
