"""What a built kernel says about itself. That is stored beside its binary, which need not tell it again."""

import json
from typing import Any, NamedTuple

from clref.layouts.launch.program import Parameter
from clref.layouts.system import disk_cache
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.programs import build, disk_key, find_entry
from clref.opencl_backend.user import sub_groups


class SignedKernel(NamedTuple):
    handle: Any
    parameters: list[Parameter]
    """Their names and types are empty if the runtime does not tell."""
    asked_size: int
    """The sub-group size that the kernel requires itself, or 0."""


def build_signed(device: Device, text: str, options: tuple[str, ...], entry: str) -> SignedKernel:
    key = disk_key(device.context, text, options)
    if key and (saved := disk_cache.load(*key, entry)):
        parameters, asked_size = json.loads(saved)
        handle = find_entry(build(device.context, text, options), entry)
        return SignedKernel(handle, [Parameter(*each) for each in parameters], asked_size)
    kernel = signed(device, find_entry(build(device.context, text, options, from_source=True), entry))
    if key:
        disk_cache.store(json.dumps([kernel.parameters, kernel.asked_size]).encode(), *key, entry)
    return kernel


def signed(device: Device, handle: Any) -> SignedKernel:
    """For a kernel that was built from its source."""
    parameters = [_parameter(device.cl, handle, index) for index in range(handle.num_args)]
    return SignedKernel(handle, parameters, sub_groups.asked_size(device, handle))


def _parameter(cl: Any, handle: Any, index: int) -> Parameter:
    try:
        name, type_name, space, qualifier = (
            handle.get_arg_info(index, getattr(cl.kernel_arg_info, key))
            for key in ("NAME", "TYPE_NAME", "ADDRESS_QUALIFIER", "TYPE_QUALIFIER")
        )
    except cl.Error:
        return Parameter("", "", False, False)
    type_name = type_name.replace("unsigned ", "u").replace(" *", "*")
    is_const = bool(qualifier & cl.kernel_arg_type_qualifier.CONST)
    return Parameter(name, type_name, space == cl.kernel_arg_address_qualifier.LOCAL, is_const)
