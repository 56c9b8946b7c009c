import hashlib
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clref
from clref import Layout
from clref.layouts.catalog import FORMATS
from clref.layouts.format import Digit, Format, Image
from clref.layouts.format_lookup import find_format, general_formats, known_formats, planar_format
from clref.layouts.notation import find_tensors, read_fields, read_shape
from clref.layouts.spellings.fields import UnknownPaddingError
from clref.layouts.spellings.onednn_log import read_line
from clref.layouts.spellings.tags import AmbiguousFormatError
from clref.layouts.spellings.translation import same_bytes, translate

SAMPLES = Path(__file__).parent / "samples"
STRINGS = json.loads((SAMPLES / "layout_strings.json").read_text())
LOG = (SAMPLES / "onednn_verbose.log").read_text().splitlines()
seeded = settings(max_examples=150)


def check_probe(layout, probe):
    assert layout.offset(**dict(zip(layout.axes, probe["index"], strict=True))) == probe["offset"]
    assert layout.size_elements == probe["buffer_elements"]


def check_format(text, expect):
    format = find_format(text)
    assert format.name == (expect.get("cldnn") or format.name)
    if "tag" in expect:
        assert translate(format)["oneDNN tag"] == expect["tag"]
        check_probe(Layout("f32", text, expect["probe"]["shape"]), expect["probe"])


def check_descriptor(text, expect):
    (descriptor,) = read_line(text).descriptors
    assert (descriptor.argument, translate(descriptor.format)["oneDNN tag"]) == (expect["arg"], expect["tag"])
    assert ("p" in descriptor.flags) == expect.get("block_rounded", False)
    assert list(descriptor.strides or []) == (expect.get("strides") or [])
    if "base_offset" in expect:
        with pytest.raises(UnknownPaddingError, match=r"f32:bfyx:2x17x3x5:y=0\+2,x=0\+3"):
            Layout.parse(f"{text} 2x17x3x5")
    else:
        assert Layout.parse(f"{text} 2x17x3x5") == Layout(expect["dtype"], expect["tag"], (2, 17, 3, 5))


def check_layout(text, expect):
    if expect.get("padding") == "unknown":
        with pytest.raises(UnknownPaddingError) as caught:
            Layout.parse(text)
        layout = Layout(**vars(caught.value.known))
    else:
        layout = Layout.parse(text)
    padding = expect.get("pad_lower"), expect.get("pad_upper")
    assert layout == Layout(expect["dtype"], expect["cldnn"], expect["shape"], *padding)
    if "probe" in expect:
        check_probe(layout, expect["probe"])


READERS = {
    "onednn_md": (Layout.parse, check_descriptor),
    "openvino_short": (Layout.parse, check_layout),
    "openvino_long": (Layout.parse, check_layout),
}
OUR_WORDS = {
    "block on an axis not marked as blocked": "not marked as blocked",
    "blocked axis without a block size": "has no block size",
    "zero block size": "block size is zero",
    "block without its outer axis": "without its outer axis",
}


@pytest.mark.parametrize("entry", STRINGS, ids=lambda entry: " ".join(entry["text"].split())[:40])
def test_sample_strings(entry):
    text, expect = entry["text"], entry["expect"]
    read, check = READERS.get(entry["dialect"], (find_format, check_format))
    if "error" in expect:
        with pytest.raises(clref.Error, match=OUR_WORDS.get(expect["error"], expect["error"])):
            read(text)
    elif "ambiguous" in expect:
        with pytest.raises(AmbiguousFormatError, match="ambiguous") as caught:
            read(text)
        for tag, meaning in zip(caught.value.meanings, expect["ambiguous"], strict=True):
            check(tag, meaning)
    elif entry["dialect"] == "openvino_tensor":
        assert list(read_shape(text)) == expect["shape"]
        assert (
            list(Layout.parse(f"f16:{planar_format(len(expect['shape']))}:{text}").shape) == expect["shape"]
        )
    else:
        check(text, expect)


def test_every_measured_tag_translates_to_names_with_the_same_offsets():
    for entry in json.loads(files("clref.conformance.vectors").joinpath("onednn_tags.json").read_text()):
        spellings = {entry["tag"], *(name for name in translate(entry["tag"]).values() if name)}
        for name in (name for name in spellings if "NC4HW4" not in name):
            layout = Layout.parse(f"f32:{name}:{entry['dims']}")
            assert Layout.parse(str(layout)) == layout and layout.size_elements == entry["size"], name
            assert hashlib.sha256(layout.offsets().tobytes()).hexdigest() == entry["offsets_sha256"], name


def test_known_names_keep_their_spelling_and_their_digits_lead_back_to_them():
    assert len(known_formats()) == len(FORMATS) + 60 + 53
    for format in known_formats():
        assert find_format(format.name.upper()) == find_format(format) == format
    for format in general_formats():
        assert find_format(f"{translate(format)['digits']} {format.kind}") == format


@pytest.mark.parametrize(
    ("spelling", "name"),
    {
        **{"b_fs_y_x_fsv16": "b_fs_yx_fsv16", "b_fs_wzyx_fsv64": "b_fs_wzyx_fsv64", "NCHW1c": "bfyx"},
        **{"b f/16 y x f%16": "b_fs_yx_fsv16", "o/16 i y x o%16": "os_iyx_osv16", "ohwi": "oyxi"},
        **{"b y x f align_f=32": "byxf_af32", "dnnl_nhwc": "byxf", "nvinfer1::TensorFormat::kHWC": "byxf"},
        **{"trt.TensorFormat.CDHW32": "b_fs_zyx_fsv32", "C4NHW4": "fs_b_yx_fsv4", "oiw": "oix", "ab": "b_f"},
        **{"OhwI24o": "os_yxi_osv24", "gIOhw2i8o16i2o": "g_os_is_yx_isa2_osa8_isv16_osv2", "ldgoi": "bfyxz"},
    }.items(),
)
def test_spellings_resolve_to_one_name(spelling, name):
    assert find_format(spelling).name == name


@pytest.mark.parametrize(
    ("name", "message"),
    {
        **{"nv12": "cannot be modelled", "image_2d_rgba": "cannot be modelled", "CAFFE_C4": "ambiguous"},
        **{"b f image_channels=7": "one channel", "b f image_rows=9": "rows", "b f fixed_x=1": "fixed"},
        **{"b_fs_yx_fs16": "nearest.*b_fs_yx_fsv16", "b_fs_yx": "must come together", "bfxx": "unknown"},
        **{"b f/4 y x": "leave a gap", "b f q=1": "no option", "b" * 600: "at most 512", "": "unknown"},
    }.items(),
    ids=lambda text: text[:20],
)
def test_refusals_give_the_reason(name, message):
    with pytest.raises(clref.Error, match=message):
        find_format(name)


@st.composite
def own_formats(draw):
    digits = []
    for line in draw(
        st.sampled_from(["b f y x", "g b f yx", "b fyx", "y x", "b f w", "b f", "b f k l y x"])
    ).split():
        divisor = 1
        for block in draw(st.lists(st.integers(2, 4), max_size=2)):
            digits.append(Digit(line, divisor, block))
            divisor *= block
        digits.append(Digit(line, divisor))
    return Format.from_digits(
        draw(st.sampled_from(["mine", "bfyx", "a:b"])),
        " ".join(map(str, draw(st.permutations(digits)))),
        draw(st.sampled_from(["data", "weights"])),
        align=draw(st.sampled_from([{}, {line: 4}])),
        swizzle=draw(st.sampled_from([0, 0, 2])) * (digits[0].axes == "b"),
        **draw(
            st.sampled_from([{}, {}, {}, {"least_rank": 1}, {"image": Image(1, 1)}, {"fixed": {line[-1]: 2}}])
        ),
    )


@seeded
@given(own_formats())
def test_a_users_format_survives_as_text(format):
    layout = Layout("f32", format, (2,) * len(format.axes))
    assert Layout.parse(str(layout)) == layout
    for part in ("digits", "kind", "align", "swizzle", "fixed", "image", "least_rank"):
        assert getattr(layout.format, part) == getattr(format, part)


@seeded
@given(st.data())
def test_same_bytes_agrees_with_a_full_comparison(data):
    formats = st.sampled_from([format for format in general_formats() if format.axes == "bfyx"])
    shape = data.draw(st.tuples(*[st.sampled_from([1, 1, 1, 2, 4, 16, 40])] * 4))
    first, second = (Layout("u8", data.draw(formats), shape) for _ in range(2))
    equal = first.size_bytes == second.size_bytes and np.array_equal(first.offsets(), second.offsets())
    assert same_bytes(first, second) == equal


def test_same_bytes_across_ranks_and_for_huge_shapes():
    assert same_bytes("f16:nChw16c:1024x1024x1024x1024", "f16:aBcde16b:1024x1024x1x1024x1024")
    assert same_bytes("u8:byxf_af32:2x40x3x5", "u8:HWC32:2x40x3x5")
    assert not same_bytes("u8:bfyx:1x1x1x1:x=1+0", "u8:bfyx:1x1x1x1:x=0+1")
    assert not same_bytes("u8:bfyx:1x2x3x4", "i8:bfyx:1x2x3x4")


def test_the_sample_log():
    assert [str(read_fields(line, "dst")) for line in LOG[:-1]] == [
        "f32:byxf:2x17x3x5",
        *["f32:b_fs_yx_fsv16:2x17x3x5"] * 2,
        "f32:os_is_yx_isv8_osv16_isv2:20x19x3x2",
        "f32:b_fs_zs_yx_zsv16_fsv16:2x20x19x3x2",
    ]
    with pytest.raises(clref.Error, match=r"2 layouts.*src: f32:bfyx:2x17x3x5; dst: .*base offset"):
        Layout.parse(LOG[-1])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "onednn_verbose,v1,primitive,exec,gpu:0,convolution,jit:ir,forward_inference,"
            "src:u8::blocked:acdb::f0 wei:s8:a:blocked:abcde::f0 bia:undef::undef::: "
            "dst:f16::blocked:abcd::f0,,alg:convolution_direct,"
            "g2mb3_ic8oc32_ih7oh5kh3sh1dh0ph0_iw9ow8kw2sw1dw0pw0,0.5",
            {"src": "u8:byxf:3x8x7x9", "wei": "i8:bfzyx:2x16x4x3x2", "dst": "f16:bfyx:3x32x5x8"},
        ),
        (
            "exec,cpu,matmul,gemm,undef,src_f32::blocked:ab:8x1:f0 wei_f32::blocked:ba::f0 "
            "dst_f32::blocked:ab::f0,,,4x6:6x5,1",
            {"src": "f32:b_f:4x6:f=0+2", "wei": "f32:f_b:6x5", "dst": "f32:b_f:4x5"},
        ),
        (
            "src_f32::blocked:abcd:f0 src_f32::blocked:acdb:f0 dst_f32::blocked:abcd:f0,,alg:binary_add,"
            "2x3x4x5:1x3x1x1,0.1",
            {"src0": "f32:bfyx:2x3x4x5", "src1": "f32:byxf:1x3x1x1", "dst": "f32:bfyx:2x3x4x5"},
        ),
        (
            "mkldnn_verbose,exec,reorder,jit:uni,undef,in:f32_nchw out:s8_nChw16c,num:1,2x17x3x5,0.1",
            {"in": "f32:bfyx:2x17x3x5", "out": "i8:b_fs_yx_fsv16:2x17x3x5"},
        ),
        ("src_f16:p:blocked:aBcd16b:768x384x128x16:f0 2x17x3x5", {"src": "f16:b_fs_yx_fsv16:2x17x3x5:x=0+3"}),
        (
            "[GPU] conv1: f16:bfyx:1x3x8:nopad -> u1:b_fs_yx_32fp:1x3x8x1:nopad.",
            {"1": "f16:bfyx:1x3x8x1", "2": "bin:b_fs_yx_32fp:1x3x8x1"},
        ),
    ],
)
def test_each_tensor_of_a_line(line, expected):
    assert {name: str(Layout(**vars(read()))) for name, read in find_tensors(line).items()} == expected


@pytest.mark.parametrize(
    ("text", "message"),
    {
        "src_f32::blocked:abcd:100x7x5x1:f0 2x3x4x5": "no padding gives",
        "src_f32::blocked:abcd::f0": "sizes of src",
        "wei_s8::blocked:abcd::f8:zpm1 2x3x4x5": "compensation",
        "wei_f32::wino:::f0 2x3x4x5": "kind wino",
        "{data_type=f16; format=bfyx; shape=[1,2,3,4];}": "lacks pad_l",
        "{data_type=f16; format=bfyx; shape=[1,2]; pad_l=[0]; pad_u=[0,1]; dyn_pad_dims=[010];}": "dynamic",
        "f16:bfyx:[b:1, f:2, z:3]": "no axis z",
        "[b:2, f:17, x:5, y:3]": "f16:bfyx:2x17x3x5",
    }.items(),
)
def test_what_a_log_leaves_open_is_not_guessed(text, message):
    with pytest.raises(clref.Error, match=message):
        Layout.parse(text)


@st.composite
def damaged(draw, texts):
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        piece = draw(st.text("019abBcCfgosvxy_:,.[]=/% ", max_size=2) | st.text(max_size=1))
        text = text[:start] + piece + text[start + draw(st.integers(0, 3)) :]
    return text


@settings(seeded, max_examples=400)
@given(st.text() | damaged([*(entry["text"] for entry in STRINGS), *LOG, *FORMATS, "b f/4 f%4 swizzle=2"]))
def test_any_text_gives_a_result_or_an_error(text):
    for read in (Layout.parse, lambda name: Layout("f32", name, {})):
        try:
            layout = read(text)
        except clref.Error as error:
            assert str(error)
        else:
            assert Layout.parse(str(layout)) == layout
