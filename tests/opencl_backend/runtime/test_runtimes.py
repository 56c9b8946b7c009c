"""A runtime that is broken, or that cannot share a process, neither ends clref nor hides a good one."""

import dataclasses
import importlib
import importlib.metadata
import json
import os
import shutil
import sys
import time
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from clref.layouts.errors import DeviceError
from clref.opencl_backend.runtime import device, discovery, inspection, probe
from clref.opencl_backend.runtime.description import DeviceDescription, Identity
from clref.opencl_backend.runtime.libraries import fingerprint, libraries

ROOT = Path(__file__).parents[3]
SPEC = ROOT / "examples" / "seventeen" / "scale_fixed.toml"
FAULTS = """
import os, time
from clref.opencl_backend.runtime import probe

def abort(*args):
    os.abort()

def hang(*args):
    time.sleep(600)

def eat_memory(identity):
    probe._MOST_GROWTH_BYTES = 2**25
    probe._connect(identity)
    time.sleep(0.2)
    hoard = b"x" * 2**27
    hang(hoard)
"""
USE = """
import clref
from clref.opencl_backend.runtime.libraries import libraries
from clref.opencl_backend.runtime.loader import is_loaded

def use(device):
    engine = clref.OpenCL(device)
    assert engine.activation([-1.0, 2.0], function="relu").ravel().tolist() == [0, 2]
    return engine.device

def loaded():
    return [library for library in libraries() if is_loaded(library)]
"""


@pytest.fixture
def faults(pocl, monkeypatch, tmp_path):
    """Functions for a child process to fail in. What is learnt from them goes to a cache of its own."""
    (tmp_path / "planted_faults.py").write_text(FAULTS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CLREF_CACHE", str(tmp_path / "cache"))
    yield importlib.import_module("planted_faults")
    del sys.modules["planted_faults"]


@pytest.mark.parametrize(("fault", "reason"), [("abort", "Aborted"), ("hang", "no answer")])
def test_a_runtime_may_crash_or_hang_while_it_is_listed(faults, pocl, monkeypatch, fault, reason):
    monkeypatch.setattr(inspection, "_list", getattr(faults, fault))
    if fault == "hang":
        monkeypatch.setattr(inspection, "LIST_SECONDS", 0.1)
    devices, failure = inspection.list_devices(pocl.identity.library)
    assert not devices and reason in failure


@pytest.mark.parametrize(("fault", "reason"), [("abort", "Aborted"), ("eat_memory", "32 MiB of memory")])
def test_a_device_that_fails_the_probe_gives_way_to_the_next(faults, pocl, monkeypatch, fault, reason):
    broken = discovery.Candidate(pocl.identity, pocl.description)
    monkeypatch.setattr(discovery, "candidates", lambda: (broken, pocl))
    monkeypatch.setattr(probe, "arithmetic", getattr(faults, fault))
    assert discovery.find_device("") is pocl
    assert reason in broken.broken
    with pytest.raises(DeviceError, match="clref devices --install"):
        discovery.find_device(0)


@pytest.mark.slow
def test_a_crash_in_one_trait_costs_only_that_trait(faults, pocl, monkeypatch):
    monkeypatch.setattr(probe, "TRAITS", (faults.abort, probe.sees_guards))
    measured = inspection.measure(pocl.identity)
    assert not measured.broken and measured.traits.sees_guards and not measured.traits.linear_sub_groups


def test_a_failure_is_remembered_for_a_while_and_a_success_for_good(faults, pocl, monkeypatch):
    library, now = pocl.identity.library, time.time()
    with monkeypatch.context() as patch:
        patch.setattr(inspection, "_list", faults.abort)
        failed = inspection.list_devices(library)
    assert failed[1] and inspection.list_devices(library) == failed
    monkeypatch.setattr(time, "time", lambda: now + 2 * 3600)
    assert inspection.list_devices(library) == ({pocl.identity: pocl.description}, None)
    monkeypatch.setattr(time, "time", lambda: now + 10**8)
    monkeypatch.setattr(inspection, "_list", faults.abort)
    assert pocl.identity in inspection.list_devices(library)[0]


def test_a_changed_library_or_setting_is_asked_again(monkeypatch, tmp_path):
    library = tmp_path / "libruntime.so"
    library.touch()
    first = fingerprint(str(library))
    os.utime(library, (1, 1))
    second = fingerprint(str(library))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    assert first != second != fingerprint(str(library))


def test_the_newest_driver_comes_first_and_a_twin_counts_once(monkeypatch):
    def runtime(library):
        version = library.partition(" ")[0]
        identity = Identity(library, "PoCL", version, "cpu", 0)
        return [discovery.Candidate(identity, DeviceDescription(version=version))], None

    monkeypatch.setattr(discovery, "libraries", lambda: ["3.0-rc2", "7.1", "10.0", "3.1+debian", "7.1 again"])
    monkeypatch.setattr(discovery, "_runtime", runtime)
    order = [each.identity.library for each in discovery.candidates.__wrapped__()]
    assert order == ["10.0", "7.1", "3.1+debian", "3.0-rc2"]


def test_ocl_icd_vendors_limits_the_runtimes(pocl, monkeypatch, tmp_path):
    (tmp_path / "one.icd").write_text("libone.so\n")
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    for value in (tmp_path / "one.icd", "libone.so", tmp_path):
        monkeypatch.setenv("OCL_ICD_VENDORS", str(value))
        assert [name for name in libraries() if Path(name).parent.name != ".libs"] == ["libone.so"]


def test_a_library_that_does_not_load_is_named_beside_the_good_one(python, pocl, tmp_path):
    broken = tmp_path / "libbroken.so"
    broken.write_text("not a library")
    runtimes = {"OCL_ICD_FILENAMES": broken, "OCL_ICD_VENDORS": pocl.identity.library}
    listing = json.loads(python("-m", "clref", "devices", "--json", **runtimes).stdout)
    assert [each["library"] for each in listing["devices"]] == [pocl.identity.library]
    assert "does not load" in listing["dropped"][str(broken)]


def test_a_cache_folder_that_hides_pocl_is_named(python, pocl, tmp_path):
    (tmp_path / "file").touch()
    folder = tmp_path / "file" / "cache"
    command = ("-m", "clref", "verify", SPEC, "--examples", 2, "--device", "pocl")
    result = python(*command, POCL_CACHE_DIR=folder, OCL_ICD_FILENAMES=pocl.identity.library)
    assert result.returncode == 3 and f"cache folder {folder}" in result.stderr


def test_a_truth_whose_import_keeps_runtimes_from_loading_changes_no_device(python, pocl, tmp_path):
    # OpenVINO's libtbb does this to Intel's runtime.
    shutil.copytree(SPEC.parent, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "truth.py").open("a") as truth:
        truth.write("\nimport pyopencl\npyopencl.get_platforms = list\n")
    command = ("-m", "clref", "verify", SPEC.name, "--examples", 2, "--jobs", 1)
    result = python(*command, "--device", pocl.description.version, OCL_ICD_FILENAMES=pocl.identity.library)
    assert result.returncode == 0 and f"device: {pocl.description}" in result.stdout


def test_choosing_loads_no_runtime_and_opening_loads_one(python, pocl):
    script = """
import os, sys
from clref.opencl_backend.runtime.discovery import find_device
identity = find_device("pocl").identity
assert not loaded() and "pyopencl" not in sys.modules
use(identity)
assert loaded() == [identity.library] and "OCL_ICD_VENDORS" not in os.environ
assert len(sys.modules["pyopencl"].get_platforms()) == 1
"""
    result = python("-c", USE + script, OCL_ICD_FILENAMES=pocl.identity.library)
    assert result.returncode == 0, result.stderr


def test_a_program_may_have_listed_other_platforms_itself(python, pocl, tmp_path):
    script = f"""
import contextlib, os, pyopencl
with contextlib.suppress(pyopencl.Error):
    pyopencl.get_platforms()
os.environ["OCL_ICD_VENDORS"] = {pocl.identity.library!r}
assert not loaded()
use("pocl")
"""
    result = python("-c", USE + script, OCL_ICD_VENDORS=tmp_path / "none")
    assert result.returncode == 0, result.stderr


@pytest.mark.intel
@pytest.mark.parametrize("order", [("pocl", "Intel(R) OpenCL"), ("Intel(R) OpenCL", "pocl")])
def test_one_process_opens_devices_of_two_runtimes(python, pocl, order):
    script = f"assert use({order[0]!r}) is not use({order[1]!r}) and len(loaded()) == 2"
    result = python("-c", USE + script, OCL_ICD_FILENAMES=pocl.identity.library)
    assert result.returncode == 0, result.stderr


def test_a_mixture_that_crashes_a_child_gives_way_or_is_refused(faults, pocl, monkeypatch):
    opened = device.open_device(pocl.identity)
    other = discovery.Candidate(dataclasses.replace(pocl.identity, library="libother.so"), pocl.description)
    monkeypatch.setattr(inspection, "_join", faults.abort)
    monkeypatch.setattr(device, "working_devices", lambda spec: [other, pocl])
    assert device.open_device() is opened
    monkeypatch.setattr(device, "working_devices", lambda spec: [other])
    with pytest.raises(DeviceError, match=r"cannot share a process with .*libpocl.*Aborted"):
        device.open_device()


def test_pyopencl_is_bounded_on_both_sides():
    declared = map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    (allowed,) = (each.specifier for each in declared if each.name == "pyopencl" and not each.marker)
    assert importlib.metadata.version("pyopencl") in allowed
    assert not list(allowed.filter(["2025.1", "2026.1.4", "2100.1"]))
