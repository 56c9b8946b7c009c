"""Whatever goes wrong around a run, there is no traceback, no lost report and no false pass."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest

import clref
from clref.conformance.core.archive import Archive, load
from clref.conformance.core.python_loader import TimeLimit
from clref.conformance.replay import replay_current
from clref.layouts.errors import InputError

QUICK = ("--device", "emulator", "--examples", 1, "--shrink", 0, "--jobs", 1)
WRONG = ("verify", "scale.toml", "--size", "F=17", *QUICK)
RIGHT = ("verify", "scale_fixed.toml", *QUICK)
CLREF = (sys.executable, "-m", "clref")


def in_a_process(*arguments, env=(), **options):
    command = [*CLREF, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env={**os.environ, **dict(env)}, **options)


@pytest.fixture
def saved(story, cli):
    cli(*WRONG, status=1)
    return next(Path("clref-failures").iterdir())


@pytest.mark.parametrize("error, status", [(KeyError("x"), 3), (MemoryError(), 2), (RecursionError(), 3)])
def test_an_unforeseen_error_is_one_line(monkeypatch, cli, error, status):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("clref.cli.verify.verify", fail)
    assert cli("verify", "k.toml", status=status).count("\n") == 1
    monkeypatch.setenv("CLREF_DEBUG", "1")
    assert "Traceback" in cli("verify", "k.toml", status=status)


def test_lack_of_memory_is_no_wrong_result(story):
    np.save("a.npy", np.zeros((2, 17, 2, 3), np.float32))
    ended = in_a_process(
        *("convert", "a.npy", "--layout", "f32:bfyx:2x17x2x3:x=4000,y=2000", "-o", "big.bin"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2),
    )
    assert (ended.returncode, ended.stderr.count(b"\n")) == (2, 1)


def test_scratch_beyond_all_memory_is_refused(flat):
    with pytest.raises(InputError, match="needs 100,000,000,000,000 bytes"):
        clref.verify(**flat(args=["input0", "output", "scratch: 100000000000000"]))


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*CLREF, "formats"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.parametrize("device", ["emulator", "pocl"])
def test_a_folder_whose_name_is_no_utf8(story, cli, device):
    folder = Path(os.fsdecode(b"M\xfcller"))
    shutil.copytree(story, folder, ignore=lambda *_: [folder.name])
    output = cli("verify", folder / "scale.toml", *WRONG[2:], "--device", device, status=1)
    assert "ller/scale.cl:10 never stores it:\n      output[" in output


def test_a_terminal_that_lacks_a_character(story):
    np.save("a.npy", np.zeros((1, 1, 1, 1), np.float32))
    arguments = ("convert", "a.npy", "--layout", "f32:bfyx:1x1x1x1", "-o", "核.bin")
    assert in_a_process(*arguments, env={"PYTHONIOENCODING": "cp1252"}).returncode == 0
    assert Path("核.bin").exists()


def test_sigterm_leaves_no_draft(story, cli, monkeypatch):
    np.save("a.npy", np.zeros((1, 1, 1, 1), np.float32))
    before = set(os.listdir())
    monkeypatch.setattr(os, "replace", lambda *paths: signal.raise_signal(signal.SIGTERM))
    cli("convert", "a.npy", "--layout", "f32:bfyx:1x1x1x1", "-o", "a.bin", status=143)
    assert set(os.listdir()) == before


@pytest.mark.parametrize("wrong", [["absent.toml"], ["scale.toml", "--no-such-flag"]])
def test_an_old_junit_file_does_not_survive_an_error(story, cli, wrong):
    cli(*RIGHT, "--junit", "r.xml")
    assert 'errors="0"' in Path("r.xml").read_text()
    cli("verify", *wrong, "--junit=r.xml", status=2)
    assert 'errors="1"' in Path("r.xml").read_text()


def test_a_bad_junit_path_is_refused_before_the_run(story, cli):
    assert "Not a directory" in cli(*WRONG, "--junit", "truth.py/r.xml", status=2)
    assert not Path("clref-failures").exists()


def test_a_folder_that_takes_no_case_is_named_before_the_run(story, cli):
    output = cli(*RIGHT, "--save-to", "truth.py/cases")
    assert output.startswith("warning: no case can be saved in truth.py/cases: Not a directory")
    assert "warning" not in cli(*RIGHT, "--save-to", "new/cases") and not Path("new").exists()


def test_a_full_disk_loses_no_report(story, cli):
    output = cli(*WRONG, "--junit", "/dev/full", "--save-to", "/proc", status=1)
    assert "trace of output" in output and "No space left" in output
    assert "could not be saved in /proc: cannot write" in output
    assert "pass: 1 passed" in cli(*RIGHT, "--junit", "/dev/full", status=2)


@pytest.mark.parametrize("key", ["expect", "make", "host"])
def test_the_users_python_has_a_time_limit(flat, key):
    released = threading.Event()

    def hangs(*arguments):
        released.wait()

    keys = flat(timeout=0.5, **{"input0": {"make": hangs}} if key == "make" else {key: hangs})
    with pytest.raises(TimeLimit, match=rf"{key} gave no answer within 0.5 s.*test_bad_luck.py:\d+"):
        clref.verify(**keys)
    released.set()


def test_counts_have_limits(cli):
    assert "1,000,000 at most" in cli("check", "--examples", 10**11, status=2)


def test_a_dump_that_is_cut_in_its_last_line(story, cli):
    for last, is_cut in (("3", True), ("389.50", True), ("389.500000", False), ("3\n", False)):
        Path("dump.txt").write_text(f"shape: 1 1 1 2 (2)\n388.500000\n{last}")
        assert ("cut short" in cli("convert", "dump.txt", "-o", "dump.npy")) == is_cut
        assert ("cut short" in cli("diff", "dump.txt", "dump.txt")) == is_cut


def test_an_assertion_refuses_arrays_of_another_type():
    with pytest.raises(InputError, match="holds int32"):
        clref.assert_buffers_equal(np.int32([-1, -2]), np.int32([-5, -6]), "f32:bfyx:1x1x1x2")
    clref.assert_buffers_equal(np.float32([1, 2]).view(np.uint32), np.float32([1, 2]), "f32:bfyx:1x1x1x2")


@pytest.mark.parametrize("source", ["scale.cl", "scale_fixed.cl"])
def test_a_saved_case_does_not_take_an_unrelated_spec(story, cli, source):
    shutil.copytree(story, "kernel", ignore=lambda *_: ["kernel"])
    cli("verify", "kernel/scale.toml", *WRONG[2:], status=1)
    (case,) = Path("clref-failures").iterdir()
    shutil.copy("scale_fixed.cl", "scale.cl")
    Path("scale.toml").write_text(Path("scale.toml").read_text().replace("scale.cl", source))
    Path("kernel").rename("renamed")
    summary = replay_current(case, story, "emulator")
    assert summary.verdict == "fail" and "were not found" in summary.notes[-1]
    shutil.copytree(story, "kernel", ignore=lambda *_: ["kernel"])
    assert replay_current(case, story, "emulator").verdict == "pass"


def test_a_spec_test_may_stand_in_a_class(story):
    Path("test_k.py").write_text(
        "import clref\nclass TestK:\n    test_k = clref.spec_test('scale_fixed.toml', examples=1)\n"
    )
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "test_k.py",
        "--clref-device",
        "emulator",
        "--assert=plain",
    ]
    assert "1 passed" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("shape", [f"({10**30},)", "(3,'''"])
def test_a_saved_case_with_a_damaged_header(story, cli, shape):
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    with zipfile.ZipFile("case.npz", "w") as file:
        file.writestr("description.npy", b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header)
    assert "is damaged" in cli("replay", "case.npz", "--offline", status=2)


def test_a_saved_case_with_an_endless_timeout(saved, cli):
    case = load(saved)
    changed = Archive({**case.description, "timeout": 1e300}, case.arrays).save(Path(), "changed")
    assert "up to a million" in cli("replay", changed, status=2)


def test_a_spec_with_a_number_of_5000_digits(story, cli):
    Path("k.toml").write_text(f"timeout = {'9' * 5000}")
    assert "not valid TOML" in cli("verify", "k.toml", status=2)
