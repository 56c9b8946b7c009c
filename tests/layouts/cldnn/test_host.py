import json

import pytest

from clref import Error, Layout
from clref.conformance.vectors.runner import BUNDLED
from clref.host import HostLayout, departures, format_code, fuse, type_code


def test_codes():
    codes = {"bin": 0x24, "u8": 0x41, "i8": 1, "f16": 0x82, "f32": 0x84, "i32": 4, "i64": 8}
    assert {name: type_code(name) for name in codes} == codes
    assert [format_code(name) for name in ("yxfb", "bfyx_f16", "lstm_weights_dio")] == [0, 4, 42]
    assert fuse("f32", "bfyx") == 0x840002
    with pytest.raises(Error, match="no format oiyx"):
        format_code("oiyx")


def test_any_fuses_to_one_key_whatever_the_type():
    assert format_code("any") == -1
    assert fuse("f32", "any") == fuse("i8", "any") == 2**64 - 1
    with pytest.raises(Error, match="any"):
        HostLayout("f32", "any", {})


def test_a_later_type_has_no_host_answers():
    with pytest.raises(Error, match="no type bf16"):
        HostLayout("bf16", "bfyx", {})
    assert departures("bf16:b_fs_yx_fsv16:1x17x2x3") == []


def test_equality_is_by_value():
    def made(dtype="f32", format="bfyx_f16", x=2, lower=1, upper=0, fill=0.1):
        return HostLayout(dtype, format, {"x": x}, {"y": lower}, {"y": upper}, fill)

    same = made(format="b_fs_yx_fsv16", lower=-1, fill=0.1 + 1e-12)
    assert made() == same and hash(made()) == hash(same) and not made() < same
    for change in ({"dtype": "f16"}, {"format": "bfyx"}, {"x": 3}, {"lower": 0}, {"upper": 1}, {"fill": 0}):
        assert made() != made(**change)
    assert made(fill=float("nan")) != made(fill=float("nan"))
    assert HostLayout.of(Layout.parse("f32:bfyx:1x1x1x2:fill=3")) == HostLayout(
        "f32", "bfyx", {"x": 2}, fill=3
    )


@pytest.mark.parametrize(
    ("less", "greater"),
    [
        (("i64", "bfyx", {"b": 9}), ("u8", "yxfb", {})),
        (("f32", "yxfb", {"b": 9}), ("f32", "bfyx", {})),
        (("f32", "bfyx", {"y": 9}), ("f32", "bfyx", {"x": 2})),
        (("f32", "bfyx", {}, {"x": 9}, {}, -1), ("f32", "bfyx", {})),
        (("f32", "bfyx", {}, {}, {"b": 9}), ("f32", "bfyx", {}, {"y": 1})),
        (("f32", "bfyx", {}, {}, {"y": 9}), ("f32", "bfyx", {}, {}, {"f": 1})),
    ],
)
def test_the_order_goes_by_type_format_size_fill_and_padding(less, greater):
    assert HostLayout(*less) < HostLayout(*greater)
    assert not HostLayout(*greater) < HostLayout(*less)


def test_two_layouts_can_each_be_less_than_the_other():
    padded, larger = HostLayout("f32", "bfyx", {}, lower={"x": 1}), HostLayout("f32", "bfyx", {"b": 2})
    assert padded < larger and larger < padded


def test_the_faults_are_reproduced():
    padded = HostLayout("f32", "bfyx", {"x": 2}, lower={"x": -1})
    assert (padded.buffer_size["x"], padded.linear_offset(x=-1)) == (3, 0)
    assert HostLayout("f32", "bfyx", {"b": 2, "f": 32768, "y": 256, "x": 256}).pitches["b"] == -(2**31)
    foreign = HostLayout("f32", "bfyx", {"f": 2, "y": 2, "x": 2, "z": 3})
    assert (foreign.linear_size, foreign.linear_offset(z=2)) == (24, 0)
    assert HostLayout("f32", "bf_lyx_yx", {"y": 2, "x": 2, "k": 3, "l": 3}).linear_offset(k=5) == 60
    assert HostLayout("bin", "bfyx", {"f": 33}).bytes_count == 8
    with pytest.raises(Error, match="x=2 is out of range"):
        padded.linear_offset(x=2)


def test_departures_match_what_was_measured():
    checked = 0
    for vector in json.loads((BUNDLED / "formats.json").read_text()):
        if vector["format"].startswith("bs_x") and "device" not in vector:
            continue  # F or Y above 1, which is no layout.
        if "image" in vector["format"] and (vector["lower"] or vector["upper"]):
            continue
        layout = Layout(*(vector[key] for key in ("dtype", "format", "shape", "lower", "upper")))
        topics = {each.topic for each in departures(layout)}
        assert bool(topics & {"padding", "shape"}) == ("device" not in vector), layout
        if "equals_host_offsets" in vector.get("device", {}):
            assert ("offset" not in topics) == vector["device"]["equals_host_offsets"], layout
        checked += 1
    assert checked > 380


def test_departures_name_the_numbers():
    messages = {each.topic: each.message for each in departures("f32:os_is_yx_isa8_osv8_isv4:1x32x1x1")}
    assert "128 bytes; it is 1024" in messages["size"]
    assert "f=4,y=0,x=0 at 4; it is at 32" in messages["offset"]
    assert departures("f32:bfyx:2x3x4x5:x=1") == []
