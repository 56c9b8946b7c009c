"""Outputs of sound kernels that round, recorded on an NVIDIA H100, pass the rule that judges the emulator."""

import dataclasses
from pathlib import Path

import pytest

from clref.conformance.core.archive import load
from clref.conformance.core.case import Execution
from clref.conformance.core.report import judge
from clref.conformance.core.saved_program import read_program
from clref.conformance.executors.panel import Ledger, Panel
from clref.conformance.executors.routes import Route
from clref.layouts.system.worker import InlineWorker

RECORDINGS = sorted(Path(__file__).with_name("recorded").glob("*.npz"))
each_recording = pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name.split("-")[0])


def reports(path, change=lambda values: values, **source):
    """On the recorded output, before and after rounding is measured."""
    saved = load(path)
    program = read_program(saved.description, saved.layouts)
    case = saved.case(dataclasses.replace(program, source=dataclasses.replace(program.source, **source)))
    recorded = case.before["output"].with_raw(saved.arrays["actual_output"])
    execution = Execution(saved.description["device"], {"output": recorded.with_data(change(recorded.data))})
    plain = judge(case, lambda case: execution)
    return plain, Panel(Route(emulates=True), InlineWorker(), Ledger()).measured(plain)


def test_there_are_ten():
    assert len(RECORDINGS) == 10


@each_recording
def test_a_recording_differs_from_the_truth_and_passes(path):
    plain, measured = reports(path)
    assert "H100" in plain.device
    assert plain.findings
    assert measured.passed, measured


@each_recording
def test_a_recording_that_is_a_little_off_fails(path):
    assert reports(path, lambda values: values * 1.01 + 0.01)[1].findings


def test_a_rough_sine_passes_only_with_the_option_that_allows_it():
    assert reports(RECORDINGS[-1], options=())[1].findings
