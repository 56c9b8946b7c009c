"""The formats that OpenVINO added after clDNN 2019 R3, and where they leave the naming grammar."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from clref.layouts.format import Format

_NAMES_OF_2021 = """
    b_fs_yx_fsv32 b_fs_zyx_fsv32 bs_fs_yx_bsv16_fsv16 bs_fs_zyx_bsv16_fsv16 ioyx iozyx oizyx goiyx goizyx
    gioyx giozyx gyxio yxiog os_iyx_osv32__ai32 os_zyxi_osv16 is_os_yx_isv16_osv16 i_yxs_os_yxsv2_osv16
    os_i_yxs_osv4_yxsv4 iy_xs_os_xsv2_osv8__ao32 iy_xs_os_xsv2_osv16__ao32 os_is_osv32_isv32_swizzled_by_4
    os_is_yx_osv16_isv16 os_is_yx_osv32_isv4 os_is_yx_osv32_isv4_swizzled_by_2 os_is_yx_isv8_osv16_isv2
    os_is_yx_isa8_osv16_isv4 os_is_yx_osa4_isa8_osv8_isv4_swizzled_by_4 os_is_zyx_osv16_isv16
    os_is_zyx_osv32_isv4 os_is_zyx_osv32_isv16 os_is_zyx_osv64_isv16 os_is_zyx_isv8_osv16_isv2
    os_is_zyx_isa8_osv8_isv4 os_is_zyx_isa8_osv16_isv4 os_is_zyx_osa4_isa8_osv8_isv4_swizzled_by_4
    g_os_iyx_osv16 g_os_iyx_osv32 g_is_os_yx_isv16_osv16 g_is_os_zyx_isv16_osv16 gi_yxs_os_yxsv2_osv16
    g_os_is_yx_isv16_osv16 g_os_is_yx_isv8_osv16_isv2 g_os_is_yx_osv16_isv4 g_os_is_zyx_isv16_osv16
    g_os_is_zyx_isv8_osv16_isv2 g_os_is_zyx_osv16_isv16 g_os_zyx_is_osv16_isv4 g_os_zyx_is_osv16_isv16
    g_os_zyx_is_osv16_isv32 g_os_zyx_is_osv32_isv4 g_os_zyx_is_osv32_isv16 g_os_zyx_is_osv32_isv32
    giy_xs_os_xsv2_osv8__ao32 giy_xs_os_xsv2_osv16__ao32 gs_oiyx_gsv16 gs_oiyx_gsv32 gs_oizyx_gsv16
    gs_oi_yxs_gsv4_yxsv4 gs_oi_yxs_gsv16_yxsv4 gs_oi_yxs_gsv32_yxsv4
"""
_NAMES_OF_2024 = """
    bfxy bxfy byfx fbyx fybx xbfy ybfx bzyxf bfuwzyx bfvuwzyx oxiy oyix oyxi b_fs_yx_fsv2 b_fs_yx_fsv8
    b_fs_zyx_fsv2 b_fs_zyx_fsv4 b_fs_zyx_fsv8 bs_fs_yx_bsv4_fsv2 bs_fs_yx_bsv4_fsv4 bs_fs_yx_bsv8_fsv2
    bs_fs_yx_bsv8_fsv4 bs_fs_yx_bsv16_fsv2 bs_fs_yx_bsv16_fsv4 bs_fs_yx_bsv16_fsv8 bs_fs_yx_bsv16_fsv32
    bs_fs_yx_bsv32_fsv16 bs_fs_yx_bsv32_fsv32 bs_fs_zyx_bsv4_fsv2 bs_fs_zyx_bsv4_fsv4 bs_fs_zyx_bsv8_fsv2
    bs_fs_zyx_bsv8_fsv4 bs_fs_zyx_bsv16_fsv2 bs_fs_zyx_bsv16_fsv4 bs_fs_zyx_bsv16_fsv8 bs_fs_zyx_bsv16_fsv32
    bs_fs_zyx_bsv32_fsv16 bs_fs_zyx_bsv32_fsv32 bs_f_bsv16 bs_fs_fsv8_bsv8 bs_fs_fsv8_bsv16 os_i_osv16
    os_i_osv8__ai8 os_i_osv16__ai8 os_iyx_osv8 g_os_iyx_osv8 o_is_yx_isv4 o_is_yx_isv16 os_is_yx_osv8_isv4
    os_is_yx_osv32_isv2 os_is_yx_osv64_isv2 os_is_yx_osa4_isa8_osv8_isv4 os_is_zyx_osa4_isa8_osv8_isv4
"""
NAMES = (_NAMES_OF_2021 + _NAMES_OF_2024).split()

RENAMED = {"bfzyx_b16f16": "bs_fs_zyx_bsv16_fsv16"}

MISNAMED = (
    Format.from_digits(
        "os_is_osv32_isv32_swizzled_by_4",
        "b/32 f/32 y x b/8%4 f/4%8 b%8 f%4",
        "weights",
        swizzle=4,
        fixed={"y": 1, "x": 1},
    ),
)

REFUSED = {
    "nv12": "it is a pair of 8-bit normalised images with subsampled chroma; describe each plane as u8:byxf",
    "image_2d_rgba": "it is an 8-bit normalised image; describe a copy of its pixels as u8:byxf with F = 4",
    "custom": "its blocks are known only at run time; give its digits, like 'b f/16 y x f%16'",
    **dict.fromkeys(
        ("any", "undef"), "no concrete format has been chosen yet; take the one from a later line"
    ),
}


class _Caveat(NamedTuple):
    names: str
    message: str
    applies: Callable[[Mapping[str, int]], bool] = lambda extents: True


_CAVEATS = (
    _Caveat(
        "os_is_yx_isv8_osv16_isv2 os_is_zyx_isv8_osv16_isv2",
        "OpenVINO 2021.4's kernels overlap output slices in this format unless F % 16 == 0",
        lambda extents: extents["f"] % 16 != 0,
    ),
    _Caveat(
        "g_os_is_yx_isv8_osv16_isv2 g_os_is_zyx_isv8_osv16_isv2",
        "OpenVINO 2021.4's kernels misplace elements in this format unless B % 16 == 0 and F % 16 == 0",
        lambda extents: extents["b"] % 16 != 0 or extents["f"] % 16 != 0,
    ),
    _Caveat(
        " ".join(f"{g}iy_xs_os_xsv2_osv{n}__ao32" for g in ("", "g") for n in (8, 16)),
        "for odd X, OpenVINO 2021.4 stores the last column in runs of 32 outputs at other offsets",
        lambda extents: extents["x"] % 2 != 0,
    ),
    _Caveat(
        "yxiog gs_oi_yxs_gsv4_yxsv4 gs_oi_yxs_gsv16_yxsv4 gs_oi_yxs_gsv32_yxsv4",
        "these digits follow the name; OpenVINO 2021.4 could not run this format, so they are unconfirmed",
    ),
    _Caveat(
        "os_is_yx_osv32_isv2 os_is_yx_osv64_isv2 bs_fs_fsv8_bsv8 bs_fs_fsv8_bsv16 g_os_is_zyx_isv16_osv16",
        "these digits follow the name; the format table of OpenVINO 2024 lists other blocks",
    ),
)


def caveats(format: Format, extents: Mapping[str, int]) -> list[str]:
    """Known reasons why OpenVINO may not store a tensor of these extents as the format's name says."""
    return [row.message for row in _CAVEATS if format.name in row.names.split() and row.applies(extents)]
