"""The fixed networks that open every `clref check` must catch each of these faults of the planner."""

import pytest

import clref
from clref.conformance.check import batch as batches
from clref.conformance.check import runner
from clref.conformance.core import archive
from clref.opencl_backend.networks import buffers, placement, planner


def neighbours_count_as_zero_padding(patch):
    patch.setattr(planner.Planner, "takes_neighbours_for_zeros", lambda *args: False)


def a_buffer_is_freed_one_step_early(patch):
    def hasty(*args):
        return {
            name: (first, max(first, last - 1)) for name, (first, last) in buffers.lifetimes(*args).items()
        }

    patch.setattr(planner, "lifetimes", hasty)


def a_buffer_is_freed_while_a_box_of_it_is_alive(patch):
    def blind(steps, owners, outputs):
        own = buffers.lifetimes(steps, {name: name for name in owners}, outputs)
        return {
            name: (first, own[name][1])
            for name, (first, _) in buffers.lifetimes(steps, owners, outputs).items()
        }

    patch.setattr(planner, "lifetimes", blind)


def an_output_is_not_kept(patch):
    patch.setattr(planner, "lifetimes", lambda steps, owners, outputs: buffers.lifetimes(steps, owners, ()))


def padding_is_left_dirty(patch):
    patch.setattr(planner, "assign_buffers", lambda *args: buffers.assign_buffers(*args[:-1], prepared=()))


def the_parts_of_a_concatenation_overlap(patch):
    right = placement.JOINS["concatenation"]

    def overlapping(problem):
        return {role: tuple(max(0, n - 1) for n in corner) for role, corner in right(problem).items()}

    patch.setitem(placement.JOINS, "concatenation", overlapping)


def a_crop_forgets_its_offset_on_f(patch):
    right = placement.CUTS["crop"]
    patch.setitem(placement.CUTS, "crop", lambda problem: (right(problem)[0], 0, *right(problem)[2:]))


def a_part_that_lies_elsewhere_is_not_copied(patch):
    patch.setattr(planner, "strays", lambda *args: {})


FAULTS = [
    neighbours_count_as_zero_padding,
    a_buffer_is_freed_one_step_early,
    a_buffer_is_freed_while_a_box_of_it_is_alive,
    an_output_is_not_kept,
    padding_is_left_dirty,
    the_parts_of_a_concatenation_overlap,
    a_crop_forgets_its_offset_on_f,
    a_part_that_lies_elsewhere_is_not_copied,
]


@pytest.fixture(autouse=True)
def only_until_the_first_failure(monkeypatch):
    monkeypatch.setattr(batches, "_FAILURES_ENOUGH", 1)
    # They never meet the planner.
    monkeypatch.setattr(runner, "check_known_answers", lambda *args: [])


@pytest.mark.parametrize("plant", FAULTS)
def test_the_default_check_catches(plant, monkeypatch, tmp_path):
    plant(monkeypatch)
    monkeypatch.setattr(runner, "_SHRINK_TRIES", 0)
    summary = clref.check("network", examples=0, save_to=tmp_path)
    assert summary.verdict == "fail"
    (failure,) = summary.total.failures
    assert "the first layer that differs is" in failure.text
    assert archive.load(failure.saved).kind == "network"


def test_a_planning_fault_is_shrunk_saved_and_replayed(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        a_crop_forgets_its_offset_on_f(patch)
        (failure,) = clref.check("network", examples=0, save_to=tmp_path).total.failures
        saved = archive.load(failure.saved)
        (again,) = clref.replay(failure.saved, isolated=False).total.failures
    assert again.text == failure.text
    assert sum("op" in node for node in saved.description["nodes"]) <= 2
    assert [each.to_json() for each in saved.findings()] == failure.details["findings"]
    assert clref.replay(failure.saved, isolated=False)
