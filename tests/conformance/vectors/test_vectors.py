import dataclasses
import json

import pytest

from clref.conformance.vectors.runner import BUNDLED
from clref.layouts.ops import OPS, elementwise, lrn, pooling, reductions, remapping, reorder, weighted

COUNTS = {
    "formats": 410,
    "winograd": 17,
    "primitives": 43,
    "selector": 572,
    "definitions": 268,
    "tensor_core": 279,
}


def vectors(name, part=None):
    content = json.loads((BUNDLED / f"{name}.json").read_text())
    return content[part] if part else content


@pytest.mark.parametrize("name", COUNTS)
def test_bundled_files_pass_whole(name, run_cli):
    result = run_cli("vectors", BUNDLED / f"{name}.json", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["passed"], report["failed"], report["skipped"]) == (
        0,
        COUNTS[name],
        0,
        0,
    )


@pytest.mark.parametrize("name", OPS)
def test_every_parameter_and_input_of_an_op_has_a_known_answer(name):
    own = [vector for vector in vectors("definitions") if vector["op"] == name]
    op = OPS[name]
    wanted = {*op.roles, *op.optional_roles, *(field.name for field in dataclasses.fields(op))}
    if name == "deconvolution":
        wanted -= {"weights_qf", "input_qf", "output_qf"}  # It takes no integers.
    assert wanted <= {key for vector in own for key in (*vector["params"], *vector["given"])}


@pytest.mark.parametrize(
    ("name", "parameter", "choices"),
    [
        ("activation", "function", (*elementwise.FUNCTIONS, *elementwise.FUNCTION_ALIASES)),
        ("eltwise", "mode", elementwise.ELTWISE_MODES),
        ("border", "mode", remapping.BORDER_MODES),
        ("reduce", "mode", reductions.REDUCE_MODES),
        ("pooling", "mode", pooling.POOLING_MODES),
        ("reorder", "mean_mode", reorder.MEAN_MODES),
        ("lrn", "norm_region", lrn.REGIONS),
        ("lrn", "even_divider", lrn.EVEN_DIVIDERS),
        ("convolution", "accumulation", weighted.ACCUMULATIONS),
        ("fully_connected", "accumulation", weighted.ACCUMULATIONS),
    ],
)
def test_every_mode_has_a_known_answer(name, parameter, choices):
    assert set(choices) <= {
        each["params"].get(parameter) for each in vectors("definitions") if each["op"] == name
    }


@pytest.mark.parametrize(
    ("source", "index", "path"),
    [
        (["formats"], 1, ["host", "bytes"]),
        (["formats"], 1, ["host", "pitches", "y"]),
        (["formats"], 1, ["host", "offset_samples", 1, 1]),
        (["formats"], 1, ["device", "offsets", 2]),
        (["formats"], 1, ["device", "max_offset"]),
        (["winograd"], 1, ["output", 5]),
        (["primitives"], 0, ["output", "values", 3]),
        (["primitives"], 15, ["output", "values", 3]),
        (["definitions"], 0, ["known", 1, 2]),
        (["selector", "local_work_size"], 0, ["lws_2018", 0]),
        (["selector", "fb_io_b8_f8"], 0, ["2019R3", "gws", 0]),
        (["selector", "convolution_padding"], 0, ["result_pitches", 2]),
    ],
)
def test_a_wrong_answer_fails_and_replays(source, index, path, run_cli, tmp_path):
    vector = place = vectors(*source)[index]
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] += 1
    (tmp_path / "any name.json").write_text(json.dumps([vector]))
    result = run_cli("vectors", "any name.json", "--json")
    (failure,) = json.loads(result.stdout)["failures"]
    assert result.exit_code == run_cli("replay", failure["case"]).exit_code == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding, run_cli, tmp_path):
    text = json.dumps(vectors("selector", "weights"), indent=1).replace("\n", "\r\n")
    (tmp_path / "v.json").write_bytes(text.encode(encoding))
    assert json.loads(run_cli("vectors", "v.json", "--json").stdout)["passed"] == 57


@pytest.mark.parametrize("text", ["", "{", "[]", "3", '[{"a": 1}]', "[3]", '[{"gws": [8]}]', "[" * 100_000])
def test_bad_files_are_bad_input(text, run_cli, tmp_path):
    (tmp_path / "v.json").write_text(text)
    result = run_cli("vectors", "v.json")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "v.json" in result.stderr
