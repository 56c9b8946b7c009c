"""Real reports and real saved cases fit the schemas, and every key of the schemas is in the manual."""

import copy
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from jsonschema import Draft202012Validator

from clref.conformance.core.archive import load
from clref.conformance.core.case import Execution, Mishap, Symptom
from clref.conformance.core.comparison import Fault
from clref.conformance.core.report import judge
from clref.conformance.networks.case import NetworkCase, NetworkReport
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.selection import registry

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released"
SCHEMAS = {path.stem: json.loads(path.read_text()) for path in (ROOT / "docs" / "schemas").glob("*.json")}
FREE_FORM = {"params", "vector", "choices"}
"""Objects whose keys are the user's or the op's, with values of any type."""
QUICK = "--examples 2 --shrink 0 --jobs 1 --device emulator"
LOG_LINE = "src_f32::blocked:abcd:f0 dst_f32:0:blocked:acdb:f0,,,2x3x4x5"
"""The second tensor starts at an offset that is not known."""
TEXT_DUMP, BINARY_DUMP = (
    "examples/dumps/cpu.txt",
    "examples/dumps/conv_dst0__f16__1_17_2_2__b_fs_yx_fsv16.bin",
)
PLUGIN = """
import clref
from pathlib import Path

@clref.register
class Idle(clref.Kernel):
    name, op, source = "idle", "reorder", Path(__file__).with_suffix(".cl")
    key = clref.SupportKey(["f32"], ["f32"], ["bfyx"], ["bfyx"])
"""
IDLE = '#include "clref.h"\n__kernel void idle(IN input, IN mean, OUT output, PARAMS) {}'


def validator(schema, part):
    return Draft202012Validator({"$defs": SCHEMAS[schema]["$defs"], "$ref": f"#/$defs/{part}"})


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = [each for key, each in value.items() if key not in FREE_FORM]
    if isinstance(value, list):
        for each in value:
            yield from objects_in(each)


def assert_fits_strictly(document, schema, part):
    """It fits, and would not with one more key in any of its objects."""
    strict, document = validator(schema, part), copy.deepcopy(document)
    strict.validate(document)
    Draft202012Validator(SCHEMAS[schema]).validate(document)
    for each in list(objects_in(document)):
        each["undocumented"] = [[]]
        assert not strict.is_valid(document), each
        del each["undocumented"]


def assert_case_fits(path, part):
    with np.load(path) as saved:
        assert_fits_strictly(json.loads(saved["description"].tobytes()), "saved-case", part)
        validator("saved-case", "array_names").validate(list(saved))


@pytest.fixture
def report(cli):
    """Runs a command, and holds its report against the schema."""
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(RELEASED / "kernels", "kernels")

    def run(line, status, part=None, schema="report"):
        printed = json.loads(cli(*shlex.split(line), "--json", status=status))
        assert_fits_strictly(printed, schema, part or line.split()[0])
        return printed

    return run


@pytest.mark.parametrize(
    ("spec", "kind"),
    [
        ("examples/seventeen/scale.toml", "verify"),
        pytest.param("examples/rounding/rough_gelu.toml", "verify", marks=pytest.mark.slow),
        pytest.param("examples/types/low_halves.toml", "verify", marks=pytest.mark.slow),
        ("kernels/index_overflow.toml", "index_overflow"),
    ],
)
def test_a_failure_of_verify_and_its_replay(report, spec, kind):
    Path(spec).write_text(Path(spec).read_text().replace("FAULT = 0", "FAULT = 1"))
    (failure,) = report(f"verify {spec} {QUICK}", 1)["failures"]
    assert_case_fits(failure["case"], kind)
    assert report(f"replay {failure['case']}", 1)["failures"]


def test_a_python_callable(report):
    (failure,) = report("verify kernels/callable_faulty.toml --examples 4 --shrink 0 --jobs 1", 1)["failures"]
    assert_case_fits(failure["case"], "verify")


def test_a_pass_of_verify_and_a_run_that_proves_nothing(report):
    assert report(f"verify examples/rounding/gelu.toml {QUICK}", 0)["rounding"]
    assert report(f"verify examples/rounding/gelu.toml {QUICK} --atol 1e30", 3)["inconclusive"]


def test_check(report):
    Path("idle.py").write_text(PLUGIN)
    Path("idle.cl").write_text(IDLE)
    line = "check --plugin idle.py --kernel idle --examples 0 --jobs 1 --shard 1/8 --device pocl"
    try:
        failure = report(line, 1)["failures"][0]
    finally:
        registry.unregister("idle")
    assert failure["findings"]
    assert_case_fits(failure["case"], "check")


def test_inspect(report):
    assert report("inspect examples/captures --jobs 1", 1)["failures"]


def test_vectors(report):
    Path("wrong.json").write_text(json.dumps([load(RELEASED / "cases/vector.npz").description["vector"]]))
    failure = report("vectors wrong.json", 1)["failures"][0]
    assert_case_fits(failure["case"], "vector")
    assert report(f"replay {failure['case']}", 1)["failures"]


def test_errors(report):
    assert "missing.toml" in report("verify missing.toml", 2, "error")["error"]


@pytest.mark.parametrize(
    ("line", "status"),
    {
        "explain f16:nChw16c:2x17x3x5:x=1": 0,
        f"explain '{LOG_LINE}'": 2,
        "explain f16:nChw16c:2x17x3x5 --at f=16": 0,
        "explain f16:nChw16c:2x17x3x5 --offset -1": 0,
        "explain f32:bfyx:1x1x1x2 --formula x": 0,
        "explain f32:bfyx:1x1x1x2 --formula x*2": 1,
        "explain f32:bfyx:1x1x1x2 --formula x/0": 1,
        "translate nChw16c": 0,
        "translate f16:yxiog:1x2x3x4x5": 0,
        "translate [2,17]": 0,
        f"translate '{LOG_LINE}'": 0,
        "translate nchw nhwc": 1,
        "formats byx8_f4 image_2d_weights_winograd_6x3_s1_fbxyb nChw8c": 0,
        f"convert {BINARY_DUMP} -o out.npy": 0,
        f"convert {TEXT_DUMP} -o out.npy": 0,
        f"diff {TEXT_DUMP} {BINARY_DUMP}": 1,
        "diff examples/dumps examples/dumps": 0,
        f"identify {BINARY_DUMP} --truth {BINARY_DUMP}": 0,
        "init examples/seventeen/scale.cl -o new": 0,
        "select fully_connected f16:bfyx:32x64x1x1 f16:oiyx:16x64x1x1": 0,
        "devices --device pocl": 0,
    }.items(),
    ids=lambda value: str(value)[:50],
)
def test_the_other_commands(report, line, status):
    assert "error" not in report(line, status, schema="answer")


def test_a_network_with_and_without_the_buffers_of_a_step(tmp_path):
    saved = load(RELEASED / "cases/network.npz")
    case, step = NetworkCase.from_archive(saved), saved.case(saved.built_in())
    crash, plan = Mishap(Symptom.CRASHED, "signal 11"), case.plan(DeviceDescription())
    for detail in (None, judge(step, lambda case: Execution("a CPU", case.before))):
        archive = NetworkReport(case, "a CPU", plan, detail=detail, mishap=crash).archive()
        assert_case_fits(archive.save(tmp_path, "network"), "network")


@pytest.mark.parametrize(
    ("name", "kind"),
    {
        "check": "check_1",
        "check_no_result": "check_1",
        "network": "network_1",
        "vector": "vector",
        "verify": "verify_1",
        "verify_arguments": "verify_1",
        "verify_callable": "verify_1",
        "verify_index_overflow": "index_overflow_1",
    }.items(),
)
def test_cases_of_version_1(report, name, kind):
    path = shutil.copy(RELEASED / "cases" / f"{name}.npz", "case.npz")
    assert_case_fits(path, kind)
    assert report(f"replay {path} --offline", 1)["failures"]


def test_the_lists_of_values_are_complete():
    parts = SCHEMAS["report"]["$defs"]
    assert parts["findings"]["items"]["properties"]["kind"]["enum"] == list(Fault)
    assert parts["check_failure"]["properties"]["symptom"]["enum"] == list(filter(None, Symptom))


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_page_names_every_key(name):
    Draft202012Validator.check_schema(SCHEMAS[name])
    keys = set()
    json.loads(
        json.dumps(SCHEMAS[name]), object_hook=lambda each: keys.update(each.get("properties", ())) or each
    )
    named = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "schemas.md").read_text())
    assert len(keys) > 40
    assert keys - set(named) == set()
