"""Choose a kernel. This is a pure function of the problem and a description of the device."""

import dataclasses
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.errors import InputError
from clref.layouts.ops.fully_connected import is_compressed
from clref.layouts.ops.weighted import is_quantised
from clref.layouts.ops.window import Windowed
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import LAST_RESORT, ONLY_IF_FORCED, Dispatch, Kernel, SupportKey
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.memory import image_obstacle
from clref.opencl_backend.selection import negotiation
from clref.opencl_backend.selection.local_size import local_size
from clref.opencl_backend.selection.registry import find_kernel, kernels_of

_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class Preferences:
    force: str | None = None
    """The kernel to use. It is an error if that one does not fit."""
    deny: Collection[str] = ()
    reorder_weights: bool = True
    reorder_input: bool = True


class Choice(NamedTuple):
    """A kernel that accepts the problem, and everything needed to run it."""

    kernel: Kernel[Any]
    priority: float
    problem: Problem[Any]
    """With the layouts that the kernel reads; inputs that differ from those given are reordered first."""
    dispatches: tuple[Dispatch, ...]
    arithmetic: Arithmetic


class Refusal(NamedTuple):
    kernel: Kernel[Any]
    reason: str


class NoKernelError(InputError):
    """No kernel, or not the forced one, accepts a problem."""


def select(
    problem: Problem[Any], device: DeviceDescription, preferences: Preferences | None = None
) -> Choice:
    preferences = preferences or Preferences()
    if preferences.force:
        verdict = consider(find_kernel(preferences.force, problem.op.name), problem, device, preferences)
        if isinstance(verdict, Refusal):
            raise NoKernelError(f"the forced kernel {preferences.force} does not fit: {verdict.reason}")
        return verdict
    verdicts = rank(problem, device, preferences)
    if choices := [(each, each.priority) for each in verdicts if isinstance(each, Choice)]:
        return winner(choices)
    reasons = [f"{each.kernel.name}: {each.reason}" for each in verdicts if isinstance(each, Refusal)]
    raise NoKernelError("\n  ".join([f"no kernel fits this {problem.op.name} on {device}:", *reasons]))


def rank(
    problem: Problem[Any], device: DeviceDescription, preferences: Preferences
) -> list[Choice | Refusal]:
    """The verdict of every kernel of the op, in the order of registration."""
    return [consider(kernel, problem, device, preferences) for kernel in kernels_of(problem.op.name)]


def winner(candidates: Sequence[tuple[_Entry, float]]) -> _Entry:
    """The candidate with the lowest priority; of several, the first."""
    return min(candidates, key=lambda candidate: candidate[1])[0]


def priority_name(priority: float) -> str:
    meanings = {
        LAST_RESORT: " (the fallback)",
        LAST_RESORT + 1: " (behind the fallback, since the tensors are too small to be worth its build)",
        ONLY_IF_FORCED: " (it runs only if it is forced)",
    }
    return f"{priority:.10g}{meanings.get(int(priority), '')}"


def consider(
    kernel: Kernel[Any], problem: Problem[Any], device: DeviceDescription, preferences: Preferences
) -> Choice | Refusal:
    if kernel.name in [find_kernel(name).name for name in preferences.deny]:
        return Refusal(kernel, "denied by name")
    if reason := next(_key_misses(kernel.key, problem, device), None):
        return Refusal(kernel, reason)
    layouts = {}
    for role, terms in _negotiate(kernel.key, problem, device, preferences):
        if terms.verdict == "decline":
            return Refusal(kernel, terms.reason)
        if terms.verdict == "reorder":
            layouts[role] = terms.layout
    problem = problem.with_inputs(layouts)
    if declined := kernel.validate(problem, device):
        return Refusal(kernel, declined)
    arithmetic, asked = kernel.arithmetic(problem, device), problem.op.arithmetic(problem.inputs)
    if asked and arithmetic != asked:
        return Refusal(kernel, f"computes an {arithmetic}, not the {asked} that the op asks for")
    planned = kernel.dispatch(problem, device)
    launches = [planned] if isinstance(planned, Dispatch) else planned
    dispatches = []
    for launch in launches:
        size = launch.local_size or local_size(launch.global_size, device)
        if math.prod(size) > device.max_group_size or any(map(int.__gt__, size, device.max_local_sizes)):
            return Refusal(kernel, f"needs work-groups of {size}, larger than the device allows")
        dispatches.append(dataclasses.replace(launch, local_size=size))
    return Choice(kernel, kernel.priority(problem, device), problem, tuple(dispatches), arithmetic)


def _key_misses(key: SupportKey, problem: Problem[Any], device: DeviceDescription) -> Iterator[str]:
    source, output = problem.input, problem.output
    for feature in key.needs:
        if feature not in device.features:
            yield f"needs a device with {feature}"
    for role, layout in problem.layouts.items():
        if layout.image and (obstacle := image_obstacle(layout.image, device)):
            yield f"the {role} is an image, but {obstacle}"
    for role, layout, dtypes in (("input", source, key.input_dtypes), ("output", output, key.output_dtypes)):
        if dtypes is not None and layout.dtype.name not in dtypes:
            yield f"takes an {role} of {' or '.join(dtypes)}, not {layout.dtype}"
    for role, layout in problem.layouts.items():
        if role in problem.op.rare_roles and role not in key.rare_roles:
            yield f"takes no {role}"
        if not key.knows(layout.dtype):
            yield f"takes no {layout.dtype}, which the {role} has"
    if not key.reorders_input and not negotiation.is_listed(source, key.input_formats):
        yield f"takes an input in {' or '.join(key.input_formats or ())}, not {source.format}"
    if not negotiation.is_listed(output, key.output_formats):
        yield f"takes an output in {' or '.join(key.output_formats or ())}, not {output.format}"
    if key.only_depthwise and problem.inputs["weights"].shape[1] > 1:
        yield "takes only depthwise convolutions, which have one input feature for each group"
    if not key.batching and source.extent("b") > 1:
        yield f"takes batch 1, not {source.extent('b')}"
    if not key.pitches and (source.is_padded or output.is_padded):
        yield "takes no padding on its input or output"
    if not key.offsets and any(source.lower + output.lower):
        yield "takes no lower padding on its input or output"
    if not key.different_types and source.dtype is not output.dtype:
        yield f"does not convert {source.dtype} to {output.dtype}"
    if ("per_feature" if "bias" in problem.inputs else "none") not in key.bias_modes:
        yield "takes no bias" if "bias" in problem.inputs else "needs a bias"


def _negotiate(
    key: SupportKey, problem: Problem[Any], device: DeviceDescription, preferences: Preferences
) -> Iterator[tuple[str, negotiation.Terms]]:
    source = problem.input
    role = next(iter(problem.inputs))
    if key.input_formats and not negotiation.is_listed(source, key.input_formats):
        terms = negotiation.reordered(
            source, source.dtype, key.input_formats[0], preferences.reorder_input, role
        )
        source = terms.layout
        yield role, terms
    if weights := problem.inputs.get("weights"):
        # Converting i8 weights to a u8 input's type would change their values.
        are_codes = is_quantised(problem.inputs) or is_compressed(problem.inputs)
        wanted = weights.dtype if key.different_weights_types and are_codes else source.dtype
        terms = negotiation.negotiate_weights(
            weights,
            wanted,
            key.weights_formats,
            device,
            different_types=key.different_weights_types,
            may_reorder=preferences.reorder_weights,
            may_be_padded=key.padded_weights or key.weights_formats is None,
        )
        yield "weights", terms
        if key.stored_padding and isinstance(problem.op, Windowed):
            margins = problem.op.margins(source, weights.shape[2:], problem.output.shape[2:])
            yield role, negotiation.negotiate_padding(source, *margins, preferences.reorder_input)
