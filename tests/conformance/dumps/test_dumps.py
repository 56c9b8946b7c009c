import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clref
from clref import Layout, pack, unpack
from clref.conformance.dumps.chunks import unpack_in_slabs
from clref.conformance.dumps.difference import compare_dumps
from clref.conformance.dumps.reading import Dump, read_dump
from clref.conformance.dumps.text import printed
from clref.layouts.format_lookup import known_formats

DUMPS = Path(__file__).parent / "samples"
MANIFEST = json.loads((DUMPS / "manifest.json").read_text())["files"]
RAMP = np.fromfunction(lambda b, f, y, x: 256 * b + 8 * f + 3 * y + x + 0.5, (2, 17, 2, 3), dtype=np.float32)
BINARY = "conv_dst0__f16__2_17_2_3__b_fs_yx_fsv16.bin"


def write_text(path, array, tail=")"):
    b, f, y, x = array.shape
    header = (
        f"shape: [b:{b}, f:{f}, x:{x}, y:{y}, z:1, w:1] (count: {array.size}, original format: bfyx{tail}"
    )
    Path(path).write_text("\n".join([header, *(f"{value:.6f}" for value in array.flat), ""]))


@pytest.mark.parametrize("entry", MANIFEST, ids=lambda entry: entry["file"][-40:])
def test_the_manifest(cli, entry):
    arguments = ["convert", DUMPS / entry["file"], "-o", "out.npy"]
    if "error" in entry:
        assert entry["error"] in cli(*arguments, status=2) and not Path("out.npy").exists()
        return
    if "pad_lower" in entry:
        layout = Layout("f32", entry["format"], entry["shape"], entry["pad_lower"], entry["pad_upper"])
        assert cli(*arguments, status=2).splitlines()[1].split()[0] == str(layout)
        arguments += ["--layout", layout]
    report = json.loads(cli(*arguments, "--json"))
    if "words" in entry:
        expected = unpack(np.array(entry["words"], "<u4"), Layout("bin", entry["format"], entry["shape"]))
    else:
        expected = RAMP[: entry["shape"][0]] if entry["values"] == "ramp" else entry["values"]
    array = np.load("out.npy")
    assert array.shape == tuple(entry["shape"]) and np.array_equal(array.ravel(), np.ravel(expected))
    assert (array.dtype == np.float16) == ("dtype" in entry) and report["notes"]
    assert any("longer allocation" in note for note in report["notes"]) == (entry.get("bytes") == 1024)
    if "spare_lanes" in entry:
        assert report["census"]["lane"]["nan"] == (180 if entry["spare_lanes"] == "nan" else 0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r", " \n\n"])
def test_text_as_people_save_it(tmp_path, encoding, newline):
    lines = ["", "shape: 1 1 2 4 (8)", "-nan(ind)", "nan(snan)", "1.#QNAN0", "-1.#IND00", "-1.#INF00", "inf"]
    (tmp_path / "dump").write_bytes(newline.join([*lines, "-0,500000", "2.000000"]).encode(encoding))
    expected = [np.nan] * 4 + [-np.inf, np.inf, -0.5, 2]
    assert np.array_equal(read_dump(tmp_path / "dump").array.ravel(), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "message"),
    {
        "shape: 1 1 1 2 (2)\n1.0\n": "cut short",
        "shape: 1 1 1 2 (3)\n1.0\n": "count is 3",
        "\nshape: 1 1 1 2 (2)\n1.0\n\n1_0\n": "line 5 is '1_0'",
        "shape: 1 1 2 (2)\n": "no dump header",
        "shape: 0 1 1 2 (0)\nEmpty buffer": "no elements",
        "shape: 99999 99999 99999 1 (999970000299999)\n1.0": "cut short",
        "1.0\n2.0\n": "give --layout",
        "": "empty",
    }.items(),
)
def test_bad_text_keeps_the_old_output(cli, text, message):
    Path("bad.txt").write_text(text)
    Path("out.npy").write_text("old")
    assert message in cli("convert", "bad.txt", "-o", "out.npy", status=2)
    assert Path("out.npy").read_text() == "old"


def test_a_layout_never_unblocks_a_planar_dump():
    array = read_dump(DUMPS / "ramp_dst_0.txt", "f16:b_fs_yx_fsv16:2x17x2x3:x=1").array
    assert array.dtype == np.float16 and np.array_equal(array, RAMP)
    for layout, message in {
        "f16:bfyx:2x17x3x2": "shape is 2x17x2x3",
        "i32:bfyx:2x17x2x3": "no int32",
    }.items():
        with pytest.raises(clref.Error, match=message):
            read_dump(DUMPS / "ramp_dst_0.txt", layout)


def test_a_batch_limit_leaves_a_raw_body_whole(tmp_path):
    header = (DUMPS / "batch_limited.txt").read_text().splitlines()[0]
    body = (DUMPS / "raw_clean.txt").read_text().partition("\n")[2]
    (tmp_path / "raw.txt").write_text(f"{header} raw data\n{body}")
    assert np.array_equal(read_dump(tmp_path / "raw.txt").array, RAMP)


@pytest.mark.parametrize("values", [RAMP, RAMP * (RAMP < 100)], ids=["varied", "ends in zeros"])
def test_hidden_padding_is_never_taken_for_a_spare_tail(cli, values):
    layout = "f16:b_fs_yx_fsv16:2x17x2x3:x=0+1"
    pack(values.astype(np.float16), layout).tofile(BINARY)
    assert layout in cli("convert", BINARY, "-o", "out.npy", status=2)
    assert layout in cli("convert", BINARY, "-o", "out.npy", "--layout", layout[:-5] + "pad", status=2)
    long_form = (
        "{data_type=f16; format=b_fs_yx_fsv16; shape=[2,17,2,3]; pad_l=[0, 0, ]; pad_u=[0, 0, 0, 1, ];}"
    )
    cli("convert", BINARY, "-o", "out.npy", "--layout", long_form)
    assert np.array_equal(np.load("out.npy"), values)


def test_pack_and_read_a_raw_buffer(cli):
    layout = "f32:nChw8c:2x17x2x3:y=1,fill=inf"
    np.save("in.npy", np.asfortranarray(RAMP.astype(">f8")))
    assert "changed no value" in cli("convert", "in.npy", "-o", "raw.bin", "--layout", layout)
    assert Path("raw.bin").read_bytes() == pack(RAMP, layout).tobytes()
    census = json.loads(cli("convert", "raw.bin", "-o", "out.npy", "--layout", layout, "--json"))["census"]
    assert np.array_equal(np.load("out.npy"), RAMP)
    assert (census["padding"]["inf"], census["lane"]["slots"], census["lane"]["nonzero"]) == (204, 168, 0)
    assert "give --layout" in cli("convert", "raw.bin", "-o", "out.npy", status=2)
    assert "would change" in cli(
        "convert", "in.npy", "-o", "x.bin", "--layout", "i32:bfyx:2x17x2x3", status=2
    )
    assert "input too" in cli("convert", "in.npy", "-o", "in.npy", status=2)
    assert "no/out.npy" in cli("convert", "in.npy", "-o", "no/out.npy", status=2)
    with open("raw.bin", "ab") as file:
        file.write(bytes(3))
    assert "--ignore-tail" in cli("convert", "raw.bin", "-o", "out.npy", "--layout", layout, status=2)
    assert "last 3 bytes" in cli("convert", "raw.bin", "-o", "out.npy", "--layout", layout, "--ignore-tail")


@settings(max_examples=200)
@given(st.data())
def test_any_file_gives_a_tensor_or_an_error(tmp_path, data):
    np.save(tmp_path / "clean.npy", RAMP)
    source = data.draw(
        st.sampled_from([tmp_path / "clean.npy", *(DUMPS / entry["file"] for entry in MANIFEST)])
    )
    content = source.read_bytes()
    for _ in range(data.draw(st.integers(1, 2))):
        start = data.draw(st.integers(0, 160))
        piece = data.draw(st.binary(max_size=2) | st.text("019.-:,[]() \nbfg", max_size=3).map(str.encode))
        content = content[:start] + piece + content[start + data.draw(st.integers(0, 3)) :]
    (path := tmp_path / f"damaged_{source.name}").write_bytes(content)
    try:
        assert read_dump(path).array.size
    except clref.Error as error:
        assert path.name in str(error)


def test_slabs_give_the_same_tensor_as_one_piece():
    for format in known_formats():
        for batch in (1, 70):
            shape = dict.fromkeys(format.axes, 2) | {"b": batch, "f": 35} | dict(format.fixed)
            layout = Layout("f16", format, shape, {} if format.image else {format.axes[-1]: 1})
            content = np.random.default_rng(0).integers(0, 256, layout.size_bytes, np.uint8)
            assert unpack_in_slabs(content, layout, 99).tobytes() == unpack(content, layout).tobytes(), layout


def test_the_census_of_f16(cli):
    np.float16([0, -0.0, 1e-7, np.inf, -np.inf, -np.nan]).tofile("raw")
    report = json.loads(cli("convert", "raw", "-o", "out.npy", "--layout", "f16:bfyx:1x1x1x6", "--json"))
    assert report["census"] == {"data": {"slots": 6, "nonzero": 4, "nan": 1, "inf": 2}}


@pytest.mark.parametrize("ending", ["", "\n"], ids=["as OpenVINO writes it", "with a blank line"])
def test_text_reads_as_python_would_read_it(tmp_path, ending):
    generator = np.random.default_rng(0)
    values = np.float32([-0.0, 0, -10, *generator.normal(size=997) * 10.0 ** generator.integers(-8, 8, 997)])
    lines = [f"{value:.6f}\n" for value in values]
    (tmp_path / "dump.txt").write_text("".join(["shape: 1 1 1 1000 (1000)\n", *lines, ending]))
    assert read_dump(tmp_path / "dump.txt").array.tobytes() == np.float32([*map(float, lines)]).tobytes()


def test_printed_is_what_six_decimals_leave():
    values = np.concatenate([np.arange(0, 0x7C00, 7, np.uint16).view(np.float16), np.float32([2**-7, 1e30])])
    assert np.array_equal(printed(values), np.float32([float(f"{value:.6f}") for value in values.tolist()]))


def test_diff_names_the_coordinates_and_the_distance(cli):
    changed = RAMP.astype(np.float16)
    changed.view(np.uint16)[:, 16] += 2
    pack(changed, "f16:b_fs_yx_fsv16:2x17x2x3").tofile(BINARY)
    report = json.loads(cli("diff", DUMPS / "ramp_dst_0.txt", BINARY, "--json", status=1))
    assert (report["differing"], report["where"], report["max_ulp"]) == ({"data": 12}, {"f": "16"}, 2)
    assert report["examples"][0]["coordinate"] == {"b": 0, "f": 16, "y": 0, "x": 0}
    cli("diff", DUMPS / "ramp_dst_0.txt", BINARY, "--ulp", 2)
    cli("diff", DUMPS / "ramp_dst_0.txt", BINARY, "--ulp", 1, status=1)
    assert "1 of 2 batches" in cli("diff", DUMPS / "batch_limited.txt", DUMPS / "raw_clean.txt")
    assert "shapes differ" in cli("diff", BINARY, DUMPS / "raw_i4.txt", status=1)


def test_diff_keeps_lanes_apart_from_data(cli):
    files = DUMPS / "raw_clean.txt", DUMPS / "raw_nan_lanes.txt"
    assert "all 204 elements agree; 180 spare lane" in cli("diff", *files)
    cli("diff", *files, "--strict", status=1)


def test_diff_allows_for_six_decimals_and_no_more(cli):
    small = np.float16([1e-7, 3e-5, 1.23e-4, -2e-7]).reshape(1, 1, 1, 4)
    np.save("bits.npy", small)
    write_text("same.txt", small)
    write_text("other.txt", small.astype(np.float32) + np.float32([0, 2e-6, 0, 0]))
    assert "not bit equality" in cli("diff", "bits.npy", "same.txt")
    assert "1 of 4" in cli("diff", "bits.npy", "other.txt", status=1)


@pytest.mark.parametrize(
    ("first", "second", "ulp", "differing"),
    [
        (np.float32([0.0, np.nan]), np.float32([-0.0, -np.nan]), 1, 1),
        (np.float16([np.nan, 65504]), np.float16([1, np.inf]), 0, 2),
        (np.int64([-(2**63), 2**62]), np.int64([2**63 - 1, 2**62 + 1]), 2**64 - 1, 2),
        (np.uint8([255]), np.int8([-1]), 256, 1),
        (np.uint64([2**64 - 1, 3]), np.uint32([0, 3]), 2**64 - 1, 1),
        (np.int64([2**63 - 1]), np.uint64([2**63 + 1]), 2, 1),
        (np.uint64([2**63 + 5]), np.int64([5 - 2**63]), 2**64 - 1, 1),
        (np.float64([0.1]), np.float16([0.1]), 0, 0),
        (np.int8([3, 3]), np.float32([3, 3.0000002]), 1, 1),
    ],
)
def test_distances(first, second, ulp, differing):
    result = compare_dumps(Dump(first, ""), Dump(second, ""))
    assert (result.max_ulp, result.differing["data"]) == (ulp, differing)


@pytest.mark.parametrize(("ulp", "is_equal"), [(2, True), (1, False)])
def test_a_ulp_means_the_same_as_in_verify(ulp, is_equal):
    below, above = np.float32([[[[-1e-45]]]]), np.float32([[[[1e-45]]]])
    assert compare_dumps(Dump(below, ""), Dump(above, ""), ulp=ulp).passed == is_equal
    with contextlib.nullcontext() if is_equal else pytest.raises(AssertionError):
        clref.assert_buffers_equal(below.ravel(), above, "f32:bfyx:1x1x1x1", ulp=ulp)


def test_folders_name_the_first_layer_that_ran_and_differs(cli):
    for folder, run, error in (("good", 1, 0), ("bad", 7, 1)):
        Path(folder).mkdir()
        for layer, scale in (("stem_conv", 0), ("stem_conv2", 1), ("head", 2)):
            write_text(f"{folder}/program{run}_network{run}_0_{layer}_dst0.txt", RAMP + error * scale)
    Path("run.log").write_text("exec stem/conv\nexec stem/conv2\nexec head\n", "utf-16")
    assert "first difference: 0_head_dst0 (by name" in cli("diff", "good", "bad", status=1)
    report = json.loads(cli("diff", "good", "bad", "--order", "run.log", "--json", status=1))
    assert (report["first_difference"], report["passed"], report["failed"]) == ("0_stem_conv2_dst0", 1, 2)
    shutil.copytree("good", "copy")
    cli("diff", "good", "copy")
    next(Path("copy").iterdir()).unlink()
    assert "only in good" in cli("diff", "good", "copy", status=3)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.ones((1, 6, 1, 1)), np.ones((6, 1, 1, 1))),
        (np.float32([1e6]), np.float16([np.inf])),
        (np.float16([65504]), np.float16([np.inf])),
    ],
)
def test_no_tolerance_hides_exchanged_axes_or_an_overflow(first, second):
    assert not compare_dumps(Dump(first, ""), Dump(second, ""), ulp=1)


def test_folders_of_empty_files_prove_nothing(cli):
    for folder in ("a", "b"):
        Path(folder).mkdir()
        Path(folder, BINARY).touch()
    assert "no values in either" in cli("diff", "a", "b", status=3)


def test_a_pair_that_cannot_be_opened_leaves_the_others_their_verdict(cli, monkeypatch):
    def refusing(path, *args, real=open, **options):
        if str(path).endswith("locked.txt"):
            raise PermissionError(13, "Permission denied")
        return real(path, *args, **options)

    for folder, array in (("a", RAMP), ("b", RAMP + 1)):
        Path(folder).mkdir()
        write_text(f"{folder}/open.txt", array)
        write_text(f"{folder}/locked.txt", RAMP)
    monkeypatch.setattr("builtins.open", refusing)
    assert "differs 1, not compared 1" in cli("diff", "a", "b", status=1)


@pytest.mark.parametrize("ulp", [-1, np.nan])
def test_a_ulp_that_is_no_distance_is_refused(ulp):
    with pytest.raises(clref.Error, match="must be 0 or more"):
        compare_dumps(Dump(RAMP, ""), Dump(RAMP + 1, ""), ulp=ulp)
