import dataclasses
import json
from xml.etree import ElementTree

import pytest

import clref
from clref.conformance.check import targets as subjects
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.executors.routes import UNSEEN_GUARDS
from clref.opencl_backend.ops.lrn import LrnGeneral
from clref.opencl_backend.runtime.description import Traits
from clref.opencl_backend.runtime.device import open_device
from clref.opencl_backend.runtime.discovery import Candidate
from clref.opencl_backend.runtime.programs import KERNELS

LRN = ("check", "--kernel", "lrn_general")


def test_json_and_junit(run_cli, tmp_path):
    result = run_cli(*LRN, "--examples", 20, "--json", "--junit", "reports/check.xml")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["verdict"], report["failed"], report["skipped"]) == (0, "pass", 0, 0)
    assert report["passed"] > 20
    assert report["seconds"] > 0
    suite = ElementTree.parse(tmp_path / "reports" / "check.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["1", "0", "0"]
    assert [path.name for path in tmp_path.iterdir()] == ["reports"]
    # The same cases, whichever process draws them.
    assert clref.check(kernels=["lrn_general"], examples=20).to_json()["coverage"] == report["coverage"]


def cases_run(monkeypatch, **options):
    seen, run_case = [], subjects.run_case
    with monkeypatch.context() as patch:
        patch.setattr(subjects, "run_case", lambda case, *rest: seen.append(case) or run_case(case, *rest))
        assert clref.check(**options).verdict == "pass"
    return seen


def test_seeds_repeat_and_shards_are_disjoint(monkeypatch):
    def problems(**options):
        cases = cases_run(monkeypatch, kernels=["lrn_general"], formats=["byxf"], examples=8, **options)
        return sorted(map(repr, cases))

    whole = problems()
    assert whole == problems() != problems(seed=1)
    first, second = (problems(shard=(index, 2)) for index in (1, 2))
    assert sorted(first + second) == whole
    assert not set(first) & set(second)


def test_filters_hold_for_every_case(monkeypatch):
    cases = cases_run(
        monkeypatch, kernels=["reorder_general"], formats=["nChw8c"], dtypes=["i64"], examples=40
    )
    roles = set()
    for layouts in (case.problem.layouts for case in cases):
        assert any(layout.dtype.name == "i64" for layout in layouts.values())
        found = {role for role, layout in layouts.items() if layout.format.name == "b_fs_yx_fsv8"}
        assert found
        roles |= found
    assert roles >= {"input", "output"}


def test_thorough_covers_both_build_modes():
    summary = clref.check(kernels=["broadcast_general"], examples=0, thorough=True)
    assert (summary.verdict, summary.total.coverage["build"].keys()) == (
        "pass",
        {"shape-generic", "specialised"},
    )


def test_running_nothing_is_never_a_pass(run_cli, tmp_path):
    result = run_cli(*LRN, "--examples", 1, "--dtype", "i64", "--junit", "check.xml")
    assert result.exit_code == 3
    assert "not run, lrn_general: no case of it has these formats and types" in result.stdout
    assert ElementTree.parse(tmp_path / "check.xml").find("testsuite").get("errors") == "1"


def test_a_kernel_that_declines_everything_is_not_a_pass(register):
    attributes = {"name": "shy", "source": KERNELS / "lrn_general.cl", "validate": lambda *_: "never"}
    register(type("Shy", (LrnGeneral,), attributes))
    assert clref.check(kernels=["shy", "lrn_general"], examples=2).verdict == "inconclusive"


def test_what_the_device_lacks_is_skipped_and_not_a_pass(monkeypatch):
    device = open_device()
    lesser = dataclasses.replace(device.description, features=device.description.features - {"images"})
    monkeypatch.setattr(device, "description", lesser)
    summary = clref.check(kernels=["reorder_general"], examples=0)
    assert (summary.verdict, summary.total.failed) == ("inconclusive", 0)
    assert all("no images" in reason for reason in summary.total.skips)


def test_guards_that_a_device_does_not_show_are_named(monkeypatch, flat):
    monkeypatch.setattr(Candidate, "traits", Traits(sees_guards=False))
    assert clref.check(kernels=["lrn_general"], examples=0).notes == [f"not checked: {UNSEEN_GUARDS}"]
    assert UNSEEN_GUARDS in clref.verify(**flat(device=open_device().index)).settings["not_checked"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--format", "bfyx_f61"], "bfyx_f16"),
        (["--op", "reoder"], "reorder"),
        (["--dtype", "complex"], "choose from"),
        (["--kernel", "lrn_generl"], "lrn_general"),
        (["--op", "lrn", "--kernel", "reorder_general"], "is a kernel of reorder"),
        (["--examples", "-1"], "--examples"),
        (["--shard", "3/2"], "I/N"),
        (["--device", "abacus"], "no device matches"),
        (["--plugin", "absent.py"], "no file"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run_cli, arguments, message):
    result = run_cli("check", *arguments, "--json")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
    assert json.loads(result.stdout)["verdict"] == "error"


def test_users_text_stays_text_in_xml(tmp_path):
    tally = Tally("op", "<b>\x1b", failed=1, failures=[Failure("]]> & \x00")])
    Summary([tally], 0).write_junit(tmp_path / "out.xml", "suite")
    case = ElementTree.parse(tmp_path / "out.xml").find("testsuite/testcase")
    assert (case.get("name"), case.find("failure").text) == ("<b>\\x1b", "]]> & \\x00")


def test_a_summary_is_true_only_if_it_passed_and_names_what_it_never_reached():
    assert not Summary([], 0)
    assert not Summary([Tally("op", "kernel", passed=1, failed=1)], 0)
    summary = clref.check(kernels=["lrn_general"], dtypes=["f32", "i8"], examples=2)
    assert summary
    assert [note.partition(":")[0] for note in summary.notes] == ["no case had the dtype i8"]


@pytest.mark.parametrize(
    "call",
    [
        lambda: clref.check(shard="1/2"),
        lambda: clref.read_dump("absent.txt"),
        lambda: clref.compare_dumps("a.txt", "b.txt"),
        lambda: clref.identify(b"1234", [[1], [1, 2]]),
        lambda: clref.host.HostLayout("f32", "bfyx", [1, 2, 3, 4]),
        lambda: clref.BufferMap("f32:bfyx:1x1x1x1").save("absent/map.svg"),
        lambda: clref.networks.plan_network(clref.networks.Network(), kernels="lrn_general"),
    ],
)
def test_slips_in_python_are_errors_of_ours(call):
    with pytest.raises(clref.Error):
        call()
