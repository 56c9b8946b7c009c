from pathlib import Path
from xml.etree import ElementTree

import pytest

from clref import Layout
from clref.layouts.format_lookup import known_formats
from clref.layouts.views.buffer_map import BufferMap

SVG = "{http://www.w3.org/2000/svg}"


def test_the_terminal_map_reads_without_colour(cli):
    plain = cli("map", "f16:b_fs_yx_fsv4:1x5x1x3:x=1+0")
    assert ["".join(line.split()[5:]) for line in plain.splitlines()[-2:]] == [
        "....012301230123",
        ".---4---4---4---",
    ]
    assert "\x1b" not in plain and "\x1b[34m" in cli("map", "f32:bfyx:1x1x1x2", "--color")


@pytest.mark.parametrize("format", known_formats()[::9], ids=str)
def test_each_slot_has_one_place_in_each_view(format):
    shape = dict.fromkeys(format.axes, 3) | dict(format.fixed)
    layout = Layout("f32", format, shape, {} if format.image else {format.axes[-1]: 1})
    picture = BufferMap(layout, slots=300, focus=layout.offset(b=2))
    slots = ElementTree.fromstring(picture.svg()).findall(f"{SVG}g[@data-offset]")
    assert [int(slot.get("data-offset")) for slot in slots] == list(picture.window)
    assert layout.offset(b=2) in picture.window
    places = [(rect.get("x"), rect.get("y")) for slot in slots for rect in slot.iter(f"{SVG}rect")]
    assert len(set(places)) == len(places)
    for slot in slots:
        region = layout.locate(int(slot.get("data-offset"))).region
        views = [rect.get("class") for rect in slot.iter(f"{SVG}rect")]
        assert region in slot.get("class") and views == ["logical", "memory"][region == "lane" :]


def test_a_huge_tensor_shows_a_window(cli):
    layout = "f16:nChw16c:1024x1024x1024x1024"
    output = cli("map", layout, "--at", "b=1000,f=17,y=5,x=6")
    assert "b=1000 f=16..31 y=5 x=6 " in output and "window" in output and len(output.splitlines()) < 80
    cli("map", layout, "-o", "map.svg")
    assert Path("map.svg").stat().st_size < 10**6
    assert "<svg" in Layout.parse(layout)._repr_html_()


def test_unused_bits_are_drawn():
    assert "unused bits" in BufferMap("bin:bfyx:1x1x1x5").text()


@pytest.mark.parametrize("options", [["-o", "map.png"], ["--start", 8], ["--slots", 0], ["--slots", 10**6]])
def test_bad_options_write_nothing(cli, options):
    assert "error" in cli("map", "f32:bfyx:1x2x2x2", *options, status=2)
    assert not list(Path().iterdir())


def test_names_stay_text():
    name = '</title></svg><script>alert("&")</script>\x1b[2J\udc80'
    picture = BufferMap("f32:bfyx:1x1x2x2", title=name, notes=(name,), marks={3: name})
    root = ElementTree.fromstring(picture.svg().encode())
    assert not root.findall(f".//{SVG}script") and '<script>alert("&")' in "".join(root.itertext())
    assert "\x1b" not in picture.text() and picture.text().endswith("!1")
