"""Each measurement says no to a device with the fault that it looks for."""

import pytest

from clref.layouts.errors import DeviceError
from clref.opencl_backend.runtime import probe
from clref.opencl_backend.runtime.connection import Connection
from clref.opencl_backend.runtime.description import Traits
from clref.opencl_backend.runtime.device import open_device
from clref.opencl_backend.runtime.discovery import find_device
from clref.opencl_backend.runtime.programs import read_source


@pytest.fixture
def device(monkeypatch):
    """The probes run in this process, where faults can be planted."""
    monkeypatch.setattr(probe, "_connect", open_device)
    return open_device()


def plant(monkeypatch, sound, faulty):
    assert sound in read_source(probe.SOURCE) + read_source(probe.TRAITS_SOURCE)
    monkeypatch.setattr(probe, "read_source", lambda path: read_source(path).replace(sound, faulty))


def test_a_sub_buffer_with_memory_of_its_own_sees_no_guards(device, monkeypatch):
    shared = Connection.guarded
    assert probe.sees_guards(device.identity)
    monkeypatch.setattr(Connection, "guarded", lambda *args: (shared(*args)[0], shared(*args)[1]))
    assert not probe.sees_guards(device.identity)


@pytest.mark.parametrize("side", ["before", "past"])
def test_both_guards_must_be_seen(device, monkeypatch, side):
    plant(monkeypatch, f"buffer[{side}] = 1;", "")
    assert not probe.sees_guards(device.identity)


def test_a_last_group_that_is_filled_up_is_not_a_smaller_one(device, monkeypatch):
    launch = Connection.launch
    monkeypatch.setattr(Connection, "launch", lambda *args, **_: launch(*args[:3], (8,), (4,)))
    assert not probe.non_uniform_groups(device.identity)


def test_wrong_wide_vectors_make_a_device_useless(device, monkeypatch):
    plant(monkeypatch, "2 * vload16", "3 * vload16")
    with pytest.raises(DeviceError, match="vload16"):
        probe.arithmetic(device.identity)


def test_pocl_has_no_sub_groups_or_linear_ones(pocl):
    assert pocl.traits.linear_sub_groups


@pytest.mark.intel
def test_intels_cpu_runtime_has_smaller_last_groups_and_sub_groups_along_x():
    measured = find_device("Intel(R) OpenCL").traits
    assert measured == Traits(
        sees_guards=True, non_uniform_groups=True, linear_sub_groups=False, partial_sub_groups=True
    )
