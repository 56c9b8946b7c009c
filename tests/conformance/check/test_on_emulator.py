"""`check --device emulator` needs no OpenCL, and names the line of a fault that is planted in a kernel."""

import json
import os
import subprocess
import sys

import pytest

import clref
from clref.conformance.check import batch, runner
from clref.conformance.check.targets import NETWORKS, Target
from clref.conformance.core import archive
from clref.conformance.core.case import Symptom
from clref.conformance.core.pool import Pool
from clref.conformance.executors.emulated_device import emulated_devices
from clref.conformance.generation.picker import RecipePicker
from clref.opencl_backend.networks import placement
from clref.opencl_backend.runtime.programs import KERNELS
from clref.opencl_backend.selection.registry import find_kernel

STORE = "STORE_BITS(OUTPUT, output, AT(OUTPUT, c), LOAD_BITS(INPUT, input, AT(INPUT, from)));"
SHARE = "chains[item] = sum;\n    barrier(CLK_LOCAL_MEM_FENCE);"


@pytest.fixture(autouse=True)
def few_cases(monkeypatch):
    monkeypatch.setattr(runner, "_SHRINK_TRIES", 3)
    monkeypatch.setattr(batch, "_FAILURES_ENOUGH", 1)
    monkeypatch.setattr(batch, "_SPECIALISED_EDGES", 1)


@pytest.fixture
def plant(tmp_path, monkeypatch):
    """Replaces a piece of a built-in kernel's source, and gives the location of that piece."""

    def replace(kernel, right, wrong):
        text, path = find_kernel(kernel).path.read_text(), tmp_path / "faulty.cl"
        assert text.count(right) == 1
        path.write_text(text.replace(right, wrong))
        monkeypatch.setattr(type(find_kernel(kernel)), "source", path)
        return path.name, text[: text.index(right)].count("\n") + 1

    return replace


def failure_of(cli, *options):
    """Through the command, but in this process, which has the planted fault."""
    options = ("--device", "emulator", "--examples", 0, "--json", *options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "Pool", lambda jobs: Pool(0))
        (failure,) = json.loads(cli("check", *options, status=1))["failures"]
    return failure


def places(failure):
    return [(each["file"], each["line"]) for each in failure["locations"]]


@pytest.mark.parametrize(
    ("kernel", "right", "wrong", "symptom", "words"),
    [
        (
            "broadcast_general",
            STORE,
            f"uchar discarded = input[-1]; {STORE}",
            Symptom.OBSERVED,
            "reads input at byte -1",
        ),
        (
            "broadcast_general",
            STORE,
            STORE.replace("from)));", "from)) ^ 1);"),
            Symptom.WRONG,
            "stores output",
        ),
        (
            "broadcast_general",
            STORE,
            "ulong unset; STORE_BITS(OUTPUT, output, AT(OUTPUT, c), unset);",
            Symptom.OBSERVED,
            "stores an undefined value",
        ),
        ("fully_connected_slices", SHARE, "chains[item] = sum;", Symptom.OBSERVED, "in a race"),
    ],
    ids=["a discarded stray read", "a wrong value", "an undefined value", "a missing barrier"],
)
def test_a_planted_fault_is_located_and_replayed(kernel, right, wrong, symptom, words, plant, cli):
    place = plant(kernel, right, wrong)
    failure = failure_of(cli, "--kernel", kernel)
    assert failure["symptom"] == symptom and words in failure["message"]
    assert place in places(failure) and "{}:{}".format(*place) in failure["message"]
    assert failure["replay"].endswith("--device emulator")

    replay = ("replay", failure["case"], "--device", "emulator")
    (again,) = json.loads(cli(*replay, "--json", status=1))["failures"]
    assert again["locations"] == failure["locations"]
    cli("replay", failure["case"], "--offline", status=1)
    type(find_kernel(kernel)).source = KERNELS / f"{kernel}.cl"
    assert archive.load(failure["case"]).description["device"] in cli(*replay)


def test_an_element_that_nobody_stores(plant, cli):
    plant("broadcast_general", STORE, f"if (get_global_id(0)) {STORE}")
    assert (
        "no work-item stores output at offset" in failure_of(cli, "--kernel", "broadcast_general")["message"]
    )


def test_the_tiled_reorder_needs_its_global_fence(plant, cli):
    """It reads the ends of padded rows before other items write them."""
    place = plant("reorder_tiled", "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE", "CLK_LOCAL_MEM_FENCE")
    assert place in places(failure_of(cli, "--kernel", "reorder_tiled"))


@pytest.mark.slow
def test_a_fault_in_a_layer_of_a_network_is_located(plant, cli):
    opening = "OWN_ELEMENT(OUTPUT, c)"
    place = plant("activation_general", opening, f"{opening} uchar discarded = input[-1];")
    failure = failure_of(cli, "--op", "network")
    assert place in places(failure) and "the first layer that differs" in failure["message"]
    assert clref.replay(failure["case"], device="emulator").verdict == "fail"


def test_a_fault_of_the_planner_is_saved_and_replayed_as_a_network(monkeypatch, cli):
    with monkeypatch.context() as patch:
        patch.setitem(placement.CUTS, "crop", lambda problem: (0,) * len(problem.input.shape))
        case = failure_of(cli, "--op", "network")["case"]
        assert archive.load(case).kind == "network"
        cli("replay", case, "--device", "emulator", status=1)
    cli("replay", case, "--device", "emulator")


def test_a_budget_that_runs_out_is_no_pass_and_no_fault():
    summary = clref.check(kernels=["broadcast_general"], examples=0, device="emulator", timeout=1e-4)
    assert summary.verdict == "inconclusive"
    assert all("raise timeout" in reason for reason in summary.total.skips)


def test_one_round_of_edge_cases_has_every_format_and_every_side_of_a_block():
    brief = batch.Batch(NETWORKS, None, 1, True, (), (), (), (1, 1), False, True, 0, 0)
    turns = brief.edge_turns(21)
    assert [turn % 21 for turn in turns] == list(range(21))
    assert {turn // 21 for turn in turns} == {0, 1, 2}


@pytest.mark.parametrize("kernel", ["fully_connected_general", "fully_connected_tiled"])
def test_idle_work_items_do_not_hide_a_long_loop(kernel):
    recipe = {"style": "long", "terms": 2056, "shape.b": 1}
    drawn = Target("fully_connected", kernel).draw(RecipePicker(recipe), emulated_devices(), 0, False)
    is_split = len(drawn.choice.dispatches) > 1
    assert is_split == (kernel == "fully_connected_tiled")
    assert drawn.terms_per_item <= batch.BRIEF_TERMS if is_split else drawn.terms_per_item == 2056


def test_a_whole_row_counts_for_the_item_that_reduces_it():
    recipe = {"shape.f": 8, "shape.y": 40, "shape.x": 3}
    drawn = Target("mvn", "mvn_general").draw(RecipePicker(recipe), emulated_devices(), 0, False)
    assert drawn.terms_per_item == 40 * 3 * (8 if drawn.case.problem.op.across_channels else 1)


def test_it_needs_no_pyopencl_and_is_taken_only_by_name(tmp_path):
    (tmp_path / "pyopencl.py").write_text("raise ImportError('pyopencl is hidden')")
    environment = {name: value for name, value in os.environ.items() if name != "CLREF_DEVICE"}
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])

    def check(*options, **variables):
        command = [sys.executable, "-m", "clref", "check", "--kernel", "crop_general", "--format", "bfyx"]
        command += ["--examples", "0", "--jobs", "1", *options]
        return subprocess.run(
            command, env=environment | variables, cwd=tmp_path, capture_output=True, text=True
        )

    unasked = check()
    assert unasked.returncode == 3 and "pyopencl" in unasked.stderr
    report = json.loads(check("--json", CLREF_DEVICE="emulator").stdout)
    assert (report["verdict"], report["device"]) == ("pass", "emulator")
    assert set(report["coverage"]["build"]) == {"shape-generic", "specialised"}
