"""The built-in formats: the 43 of clDNN 2019 R3, and the plain names that its kernel selector uses."""

from functools import partial

from clref.layouts.format import Format, Image

_data = partial(Format.from_digits, kind="data")
_weights = partial(Format.from_digits, kind="weights")

_FLAT = {"f": 1, "y": 1}
_TILE_2X3 = {"y": 3, "x": 4}
_TILE_6X3 = {"y": 3, "x": 8}

# In the order of clDNN's enumeration, and under the later name where a format was renamed.
CLDNN_FORMATS = (
    _data("yxfb", "y x f b"),
    _data("byxf", "b y x f"),
    _data("bfyx", "b f y x"),
    _data("fyxb", "f y x b"),
    _data("b_fs_yx_fsv16", "b f/16 y x f%16"),
    _data("bs_xs_xsv8_bsv8", "b/8 f y x b%8", align={"x": 8}, fixed=_FLAT),
    _data("bs_xs_xsv8_bsv16", "b/16 f y x b%16", align={"x": 8}, fixed=_FLAT),
    _data("bs_x_bsv16", "b/16 f y x b%16", fixed=_FLAT),
    _data("bf8_xy16", "b f/8 yx/16 f%8 yx%16"),
    _data("b_fs_yx_32fp", "b f/32 y x f%32"),
    _data("winograd_2x3_s1_data", "b x y f"),
    _data("byxf_af32", "b y x f", align={"f": 32}),
    _data("byx8_f4", "b y x f", align={"x": 8, "f": 4}),
    _data("fs_bs_yx_bsv4_fsv32", "f/32 b/4 y x b%4 f%32"),
    _data("b_fs_yx_fsv4", "b f/4 y x f%4"),
    _data("bfzyx", "b f z y x"),
    _data("bfwzyx", "b f w z y x"),
    _data("fs_b_yx_fsv32", "f/32 b y x f%32"),
    _data("b_fs_zyx_fsv16", "b f/16 z y x f%16"),
    _weights("os_is_yx_isv16_osv16", "b/16 f/16 y x f%16 b%16"),
    _weights("oiyx_o16", "b/16 f y x b%16"),
    _weights("os_iyx_osv16", "b/16 f y x b%16"),
    _weights("os_iyx_osv32", "b/32 f y x b%32"),
    _weights("os_iyx_osv64", "b/64 f y x b%64"),
    _weights("image_2d_weights_c4_fyx_b", "b fyx/4 fyx%4", image=Image(1, 4)),
    _weights("image_2d_weights_c1_b_fyx", "f y x b", image=Image(3, 1)),
    _weights("winograd_2x3_s1_weights", "x y f b", fixed=_TILE_2X3),
    _weights("winograd_2x3_s1_fused_weights", "f b/8 x y b%8", fixed=_TILE_2X3),
    _weights("winograd_6x3_s1_fused_weights", "x f b/16 y b%16", fixed=_TILE_6X3),
    _weights("image_2d_weights_winograd_6x3_s1_fbxyb", "f b/16 x y b%16", fixed=_TILE_6X3, image=Image(1, 1)),
    _weights("image_2d_weights_winograd_6x3_s1_xfbyb", "x f b/16 y b%16", fixed=_TILE_6X3, image=Image(2, 1)),
    _weights("os_is_yx_isa8_osv8_isv4", "b/8 f/32 y x f/4%8 b%8 f%4"),
    _weights("os_is_yx_isa8_osv8_isv4_swizzled_by_4", "b/8 f/32 y x f/4%8 b%8 f%4", swizzle=4),
    _weights("is_o_yx_isv32", "f/32 b y x f%32"),
    _weights("is_o32_yx_isv32_swizzled_by_4", "f/32 b y x f%32", swizzle=4),
    _weights("os_is_y_x8_osv8_isv4", "b/8 f/4 y x b%8 f%4", align={"x": 8}),
    _weights("os_is_y_x8_osv8_isv4_swizzled_by_4", "b/8 f/4 y x b%8 f%4", align={"x": 8}, swizzle=4),
    _weights("os_is_yx_osv16_isv4", "b/16 f/4 y x b%16 f%4"),
    _weights("bf_lyx_yx", "b f k l y x"),
    _weights("os_is_yx_osv32_isv32p", "b/32 f/32 y x b%32 f%32"),
    _weights("os_is_zyx_isv16_osv16", "b/16 f/16 z y x f%16 b%16"),
    _weights("is_os_zyx_isv16_osv16", "f/16 b/16 z y x f%16 b%16"),
    _weights("lstm_weights_dio", "b f x y"),
)

# The 2-D names keep y and x, which they fold into f: k = (f * Y + y) * X + x.
SELECTOR_FORMATS = (
    _weights("oiyx", "b f y x"),
    _weights("yxio", "y x f b"),
    _weights("iyxo", "f y x b"),
    _weights("oi", "b f y x", least_rank=2),
    _weights("io", "f y x b", least_rank=2),
    _data("bf", "b f y x", least_rank=2),
    _data("fb", "f y x b", least_rank=2),
)

FORMATS = {format.name: format for format in CLDNN_FORMATS + SELECTOR_FORMATS}

NAMES_OF_2019 = {
    "b_fs_yx_fsv16": "bfyx_f16",
    "b_fs_zyx_fsv16": "bfzyx_f16",
    "os_is_yx_isv16_osv16": "o_i_yx_i16_o16",
    "os_is_zyx_isv16_osv16": "o_i_zyx_i16_o16",
    "is_os_zyx_isv16_osv16": "i_o_zyx_o16_i16",
}


def name_of_2019(format: Format) -> str:
    return NAMES_OF_2019.get(format.name, format.name)
