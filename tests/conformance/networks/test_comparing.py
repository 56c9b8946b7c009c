"""A user's kernel class in a network: the first wrong layer is named, and its case can be run again."""

from pathlib import Path

import numpy as np
import pytest

import clref
from clref.conformance.core import archive
from clref.conformance.core.python_loader import _run_file, load_plugins
from clref.networks import Network, compare_network
from clref.opencl_backend.selection.registry import KERNELS_BY_NAME, unregister

PLUGIN = Path(__file__).with_name("negate_plugin.py").resolve()
INPUTS = {"x": np.random.default_rng(1).standard_normal((1, 17, 2, 3), np.float32)}


@pytest.fixture(autouse=True)
def forget_the_plugin():
    before = set(KERNELS_BY_NAME)
    yield
    for name in KERNELS_BY_NAME.keys() - before:
        unregister(name)
    _run_file.cache_clear()


def compare(kernel, folder, joined=False, **options):
    network = Network()
    x = network.input("x", "f32:b_fs_yx_fsv16:1x17x2x3")
    first = network.activation(x, function="tanh", name="first")
    mine = network.activation(x if joined else first, function="negative", name="mine")
    network.lrn(network.concatenation(mine, first) if joined else mine, size=3, name="last")
    return compare_network(
        network, INPUTS, kernels={"mine": kernel}, plugins=[PLUGIN], save_to=folder, **options
    )


def test_a_right_kernel_passes_and_saves_nothing(tmp_path):
    load_plugins([PLUGIN])
    report = compare(type(KERNELS_BY_NAME["right"]), tmp_path)
    assert str(report.plan.steps[1]) == "mine = right(first)"
    assert (report.verdict, report.layer, report.agreed) == ("pass", None, ["first", "mine", "last"])
    assert list(report.outputs) == ["last"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("isolated", [False, True])
def test_the_first_wrong_layer_is_named_and_replays_alone(tmp_path, isolated):
    report = compare("wrong_in_lane_16", tmp_path, isolated=isolated)
    assert not report
    assert (report.verdict, report.layer, report.agreed) == ("fail", "mine", ["first"])
    assert "6 elements wrong, at b=0 f=16 y=0..1 x=0..2" in str(report)
    assert str(report).endswith(f"clref replay {report.saved} --plugin {PLUGIN}")
    assert archive.load(report.saved).kind == "check"
    assert clref.replay(report.saved, isolated=False).verdict == "fail"


def test_zeros_may_go_to_spare_lanes_but_not_to_a_neighbour(tmp_path):
    assert compare("zeroes_next_feature", tmp_path)
    report = compare("zeroes_next_feature", tmp_path, joined=True)
    assert (report.layer, [each.kind for each in report.findings]) == ("mine", ["written in padding"])


def test_nothing_else_may_go_to_spare_lanes(tmp_path):
    assert [each.kind for each in compare("sets_next_feature", tmp_path).findings] == [
        "written in spare lanes"
    ]


def test_a_crash_is_charged_to_its_layer(tmp_path):
    report = compare("crashes", tmp_path, isolated=True)
    assert (report.layer, report.symptom, report.agreed) == ("mine", "crashed", ["first"])
    (failure,) = clref.replay(report.saved, plugins=[PLUGIN]).total.failures
    assert (failure.details["layer"], "crashed" in failure.text) == ("mine", True)


def test_a_folder_that_cannot_be_written_does_not_hide_the_failure(tmp_path):
    (tmp_path / "file").write_text("kept")
    report = compare("wrong_in_lane_16", tmp_path / "file")
    assert (report.layer, report.saved, (tmp_path / "file").read_text()) == ("mine", None, "kept")
    assert "could not be saved" in str(report)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.description.pop("nodes"),
        lambda saved: saved.description["nodes"].reverse(),
        lambda saved: saved.description["options"].update(kernels=3),
        lambda saved: saved.description["options"].update(seed="x"),
        lambda saved: saved.arrays.update(node_0=np.zeros(3)),
    ],
)
def test_a_damaged_network_is_refused(tmp_path, damage):
    path = compare("right", None).archive().save(tmp_path, "network")
    damage(saved := archive.load(path))
    with pytest.raises(clref.Error, match="is damaged"):
        clref.replay(saved.save(tmp_path, "changed"), isolated=False)
