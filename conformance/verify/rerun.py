"""Run a saved case of a user's kernel again, with the saved kernel or an edited one."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.core.archive import Archive, reading
from clref.conformance.core.case import BuiltIn, Case, Emulation, Origin
from clref.conformance.core.python_loader import UserFunction
from clref.conformance.core.report import Report
from clref.conformance.core.saved_program import read_emulation, read_program
from clref.conformance.core.tolerance import Measure, Tolerance
from clref.conformance.diagnosis.dependencies import needed_inputs
from clref.conformance.diagnosis.experiments import REPEATS
from clref.conformance.diagnosis.locating import Located, locate, with_observations
from clref.conformance.diagnosis.tracing import Needs, trace_element
from clref.conformance.executors.panel import panel_for
from clref.conformance.executors.routes import Route, Wanted, on_capable_route
from clref.conformance.specs.against import truth_of
from clref.conformance.specs.cases import refitted
from clref.conformance.specs.config import Config, config_for, with_problem
from clref.conformance.specs.keys import read_timeout
from clref.conformance.specs.spec import Spec, load_spec
from clref.conformance.specs.tensor_keys import SCRATCH_ROLE
from clref.conformance.specs.tolerance_keys import Stated
from clref.layouts.errors import Error, InputError, unknown
from clref.layouts.integers import whole
from clref.layouts.launch.program import KernelProgram
from clref.layouts.launch.source import read_kernel
from clref.layouts.layout import Layout


class Edits(NamedTuple):
    """What takes the place of the saved kernel."""

    sources: Sequence[Path] = ()
    spec: Path | None = None


class Edited(NamedTuple):
    """The program to run in a saved case's place. With an edited spec, also that and its configuration."""

    program: KernelProgram | UserFunction
    origin: Origin
    emulation: Emulation
    today: tuple[Spec, Config] | None


def find_current(saved: Archive, path: Path, root: Path) -> Edits:
    """Today's version of the kernel, looked for below `root`."""
    with reading(path):
        origin = saved.description.get("origin", {})
        spec = _found_below(root, origin["spec"]) if "spec" in origin else None
        sources = [_found_below(root, each) for each in origin.get("sources", [])]
    if spec and _has_sources(spec, origin):
        return Edits(spec=spec)
    return Edits(list(filter(None, sources)) if all(sources) else ())


def _found_below(root: Path, name: str) -> Path | None:
    """The saved path is relative to wherever clref ran, so its first folders may lead to `root`.

    Any other folder that is left off would lead to an unrelated file of the same name.
    """
    root, parts = root.resolve(), Path(name).parts
    is_from_outside = Path(name).is_absolute() or parts[0] == ".."
    for start in range(len(parts)):
        lead = tuple(part for part in parts[:start] if part != "..")
        keeps_folder = is_from_outside and start < len(parts) - 1
        path = root.joinpath(*parts[start:])
        leads_to_root = root.parts[len(root.parts) - len(lead) :] == lead
        if (leads_to_root or keeps_folder) and path.is_file() and path.resolve().is_relative_to(root):
            return path
    return None


def _has_sources(spec: Path, origin: Mapping[str, Any]) -> bool:
    """Whether it is still about a source file of the saved case."""
    saved, today = (
        {Path(each).name for each in files.get("sources", ())} for files in (origin, load_spec(spec).origin)
    )
    return bool(saved & today) or not saved


def edited_program(saved: Archive, path: Path, layouts: Mapping[str, Layout], edits: Edits) -> Edited:
    with reading(path):
        described, today = saved.description, None
        program: Any = read_program(described, layouts)
        emulation = read_emulation(described)
        include = [Path(each) for each in described["origin"].get("include", [])]
        choices = {
            name: value if isinstance(value, str) else whole(value, name)
            for name, value in described["choices"].items()
        }
        origin = Origin(str(described["name"]), choices, timeout=read_timeout(described["timeout"]))
    if edits.spec:
        spec = load_spec(edits.spec)
        emulation = spec.emulation
        tensors = _tensors(spec, layouts)
        if spec.tensors.keys() != tensors.keys():
            raise InputError(f"{edits.spec} has other tensors than {path}, which has {', '.join(tensors)}")
        config = config_for(spec, tensors, choices)
        program, today = config.program, (spec, config)
        origin = dataclasses.replace(origin, timeout=spec.timeout)
    if program is None:
        raise InputError(
            f"the kernel of {path} is Python, which a saved case never holds; give --spec, or --offline"
        )
    if edits.sources:
        if not isinstance(program, KernelProgram):
            raise InputError(f"the kernel of {path} is Python, so --source has no meaning")
        text = read_kernel(edits.sources, include, "", Path()).text
        program = dataclasses.replace(program, source=dataclasses.replace(program.source, text=text))
    return Edited(program, origin, emulation, today)


def _tensors(spec: Spec, layouts: Mapping[str, Layout]) -> dict[str, Layout]:
    """Scratch memory is no tensor. The check for overflow saves an input in place only as its output."""
    in_place = {
        each.alias: layouts[role] for role, each in spec.tensors.items() if each.alias and role in layouts
    }
    return in_place | {name: each for name, each in layouts.items() if not SCRATCH_ROLE.fullmatch(name)}


def rerun(saved: Archive, path: Path, device: Wanted, edits: Edits) -> tuple[Report, Located]:
    case, needs = _edited_case(saved, path, edits)

    def run(route: Route) -> tuple[Report, Located]:
        with panel_for(route) as panel:
            # Several times, since a race on a device may need them.
            for _ in range(1 if route.emulates and not route.device else REPEATS):
                if not (report := panel.judge(case)):
                    located = locate(panel, report, needs)
                    return with_observations(report, located), located
        return report, Located()

    assert not isinstance(case.program, BuiltIn)
    return on_capable_route(case.program, device, run, bool(saved.description.get("sanitize")))


def trace_saved(
    saved: Archive, path: Path, edits: Edits, name: str | None, at: Mapping[str, int]
) -> list[str]:
    """The trace of any one element of an output, by default of the first output."""
    case, needs = _edited_case(saved, path, edits)
    name = name or next(iter(case.expected))
    if not isinstance(case.program, KernelProgram):
        raise InputError(f"the kernel of {path} is Python, and only OpenCL C can be traced")
    if name not in case.expected:
        raise unknown("output", name, case.expected)
    layout = case.layouts[name]
    offset = layout.offset(**at)
    with panel_for(Route(emulates=True, needs_emulator=True)) as panel:
        report = panel.judge(case)
        lines = trace_element(panel.worker, report, name, offset, needs).lines
    if report.error:
        return lines
    place = tuple(int(each[0]) for each in layout.coordinates_at(np.array([offset])).values())
    return [
        *lines,
        f"  expected {case.expected[name][place]!s}, got {report.execution.after[name].data[place]!s}",
    ]


def _edited_case(saved: Archive, path: Path, edits: Edits) -> tuple[Case, Needs | None]:
    """What the truth depends on can be found only with a spec, since a saved case holds no Python."""
    program, origin, emulation, today = edited_program(saved, path, saved.layouts, edits)
    with reading(path):
        case = saved.case(program)
    # What was measured holds only for the kernel that was saved.
    tolerances = {name: dataclasses.replace(each, measured=None) for name, each in case.tolerances.items()}
    case = dataclasses.replace(case, origin=origin, emulation=emulation, tolerances=tolerances)
    if not today:
        return case, None
    spec, config = today
    stated = spec.tolerances(config.layouts)
    tolerances = {
        name: _restated(old, stated[name], spec.stated(name, config.layouts[name].dtype))
        for name, old in tolerances.items()
    }
    case = dataclasses.replace(refitted(case, spec, config), tolerances=tolerances)
    try:
        truth, config = truth_of(spec), with_problem(spec, config)
        truth(config, case.inputs)
    except Error:
        return case, None
    return case, functools.partial(needed_inputs, truth, config, case.inputs)


def _restated(saved: Tolerance, today: Tolerance, stated: Stated) -> Tolerance:
    """What the spec says now, with what was worked out for the saved values."""
    measure = Measure.NOTHING if stated.replaces_measuring else saved.measure
    if stated.is_empty and (saved.rtol or saved.atol or saved.ulp):
        measure = Measure.ROUNDING
    return dataclasses.replace(
        today,
        signed_zeros=saved.signed_zeros,
        allowance=saved.allowance,
        second=saved.second,
        measure=measure,
    )
