import dataclasses
import json
import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clref import Error
from clref.layouts.errors import BuildError, DeviceError, LaunchError, LaunchSizeError
from clref.layouts.system import disk_cache
from clref.layouts.system.worker import Worker, WorkerLost
from clref.opencl_backend.runtime import discovery
from clref.opencl_backend.runtime.device import open_device
from clref.opencl_backend.runtime.programs import KERNELS, build
from clref.opencl_backend.user import sub_groups
from clref.opencl_backend.user.signatures import build_signed


def test_the_listing_has_what_was_measured(run_cli):
    listing = json.loads(run_cli("devices", "--json").stdout)
    (device,) = (each for each in listing["devices"] if each["index"] == listing["default"])
    assert all(
        device["measured"][fact] for fact in ("exact fma", "exact divide", "subnormals", "exact f16 stores")
    )
    assert device["traits"]["sees_guards"]
    assert "exact fma: yes" in run_cli("devices").stdout


def test_choosing_by_index_name_version_or_identity():
    device = discovery.find_device()
    for spec in (device.index, str(device.description).upper(), device.description.version, device.identity):
        assert discovery.find_device(spec) is device
    assert open_device(pickle.loads(pickle.dumps(device.identity))) is open_device()
    for wrong in ("99", "no such card"):
        with pytest.raises(Error, match="no device matches"):
            discovery.find_device(wrong)
    with pytest.raises(DeviceError, match="is gone"):
        discovery.find_device(dataclasses.replace(device.identity, position=99))


def test_a_refusal_of_the_work_sizes_has_its_own_class():
    device = open_device()
    kernel = device.kernel("__kernel void one(__global int* out) { *out = 1; }", "one")
    too_large = (2 * device.description.max_group_size,)
    for global_size, local_size in (((6,), (4,)), (too_large, too_large)):
        with pytest.raises(LaunchSizeError):
            device.launch(kernel, [device.allocate(4)], global_size, local_size)
    with pytest.raises(LaunchError) as caught:
        device.launch(kernel, [device.allocate(4)] * 2, (1,), None)
    assert not isinstance(caught.value, LaunchSizeError)


@pytest.mark.parametrize("command", ["check", "devices"])
def test_no_runtime_is_one_line_and_never_a_pass(python, command, tmp_path):
    result = python("-m", "clref", command, OCL_ICD_VENDORS=str(tmp_path / "none"))
    assert (result.returncode, result.stderr.count("\n")) == (3, 1)
    assert "clref devices --install" in result.stderr and "pocl-opencl-icd" in result.stderr


def test_vectors_without_a_device_are_inconclusive(python, tmp_path):
    path = KERNELS.parent.parent / "conformance" / "vectors" / "winograd.json"
    result = python("-m", "clref", "vectors", str(path), "--json", OCL_ICD_VENDORS=str(tmp_path / "none"))
    assert (result.returncode, json.loads(result.stdout)["skipped"]) == (3, 17)


def test_a_missing_linker_is_one_line_with_the_fix(python, pocl, tmp_path):
    result = python(
        "-m", "clref", "check", "--device", "pocl", PATH=tmp_path, OCL_ICD_VENDORS=pocl.identity.library
    )
    assert (result.returncode, result.stderr.count("\n")) == (3, 1)
    assert "install binutils" in result.stderr


def test_layouts_the_reference_and_the_selector_need_no_pyopencl(python):
    script = """
import sys
sys.modules["pyopencl"] = None
import clref
from clref.cli.main import main
assert clref.Reference().lrn([1, 2], size=1).shape == (1, 2, 1, 1)
main(["select", "lrn", "f32:bfyx:1x2x3x4", "-p", "size=3"])
"""
    result = python("-c", script)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "chosen: lrn_general")


def test_builds_are_cached_and_errors_carry_the_log():
    device, source = open_device(), "__kernel void one(__global int* out) { *out = 1; }"
    assert device.kernel(source, "one") is device.kernel(source, "one")
    with pytest.raises(BuildError, match="missing_name"):
        device.kernel(source.replace("= 1", "= missing_name"), "one")
    with pytest.raises(BuildError, match="no kernel two; it has one"):
        device.kernel(source, "two")


@pytest.mark.intel
def test_a_stored_binary_is_used_and_still_tells_its_signature(monkeypatch, tmp_path):
    monkeypatch.setenv("CLREF_CACHE", str(tmp_path))
    head = sub_groups.forcing(0) + "__attribute__((intel_reqd_sub_group_size(8)))"
    source, device = f"{head} __kernel void one(__global const int *in) {{}}", open_device("intel")
    for _ in range(2):
        build.cache_clear()
        kernel = build_signed(device, source, ("-cl-kernel-arg-info",), "one")
        assert (kernel.parameters, kernel.asked_size) == ([("in", "int*", False, True)], 8)
    assert not kernel.handle.program.get_info(device.cl.program_info.SOURCE)


def test_the_disk_cache_never_gives_half_an_entry(monkeypatch, tmp_path):
    monkeypatch.setenv("CLREF_CACHE", str(tmp_path))
    values = [bytes([number]) * 200_000 for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        read = pool.map(lambda value: disk_cache.store(value, "key") or disk_cache.load("key"), values * 5)
    assert set(read) <= set(values)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert disk_cache.load("key") is None


def test_a_worker_survives_a_crash_a_hang_and_stray_output():
    with Worker() as worker:
        with pytest.raises(WorkerLost, match="Aborted"):
            worker.call(os.abort)
        assert worker.call(os.write, 1, b"noise") == 5
        with pytest.raises(WorkerLost, match="no answer") as caught:
            worker.call(time.sleep, 60, timeout=0.1)
        assert caught.value.hung
        assert worker.call(abs, -2) == 2
