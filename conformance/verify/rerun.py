"""Run a saved case of a user's kernel again, with the saved kernel or an edited one."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from clref.conformance.core.archive import Archive, reading
from clref.conformance.core.case import Case, Origin
from clref.conformance.core.pool import Pool
from clref.conformance.core.python_loader import UserFunction
from clref.conformance.core.report import Report, judge
from clref.conformance.diagnosis.experiments import REPEATS
from clref.conformance.executors.on_device import sanitized
from clref.conformance.executors.routes import Route, Wanted, on_capable_route
from clref.conformance.specs.config import make_program
from clref.conformance.specs.spec import Spec, load_spec
from clref.layouts.errors import InputError
from clref.layouts.integers import whole
from clref.layouts.launch.program import KernelProgram
from clref.layouts.launch.source import read_kernel
from clref.layouts.layout import Layout


class Edits(NamedTuple):
    """What takes the place of the saved kernel."""

    sources: Sequence[Path] = ()
    spec: Path | None = None


def find_current(saved: Archive, root: Path) -> Edits:
    """Today's version of the kernel, looked for below `root`."""
    origin = saved.description.get("origin", {})

    def found(name: str) -> Path | None:
        parts = Path(name).parts
        places = (root.joinpath(*parts[start:]) for start in range(len(parts)))
        return next(
            (each for each in places if each.is_file() and each.resolve().is_relative_to(root.resolve())),
            None,
        )

    if "spec" in origin and (spec := found(origin["spec"])):
        return Edits(spec=spec)
    sources = [found(each) for each in origin.get("sources", [])]
    return Edits(list(filter(None, sources)) if all(sources) else ())


def edited_program(
    saved: Archive, path: Path, layouts: Mapping[str, Layout], edits: Edits
) -> tuple[KernelProgram | UserFunction, Origin, Spec | None]:
    """The program to run, where it comes from, and the edited spec if there is one."""
    with reading(path):
        described, spec = saved.description, None
        program: Any = saved.kernel_program(layouts)
        include = [Path(each) for each in described["origin"].get("include", [])]
        choices = {
            name: value if isinstance(value, str) else whole(value, name)
            for name, value in described["choices"].items()
        }
        origin = Origin(str(described["name"]), choices, timeout=float(described["timeout"]))
    if edits.spec:
        spec = load_spec(edits.spec)
        if spec.tensors.keys() != layouts.keys():
            raise InputError(f"{edits.spec} has other tensors than {path}, which has {', '.join(layouts)}")
        program, origin = (
            make_program(spec, layouts, choices),
            dataclasses.replace(origin, timeout=spec.timeout),
        )
    if program is None:
        raise InputError(
            f"the kernel of {path} is Python, which a saved case never holds; give --spec, or --offline"
        )
    if edits.sources:
        if not isinstance(program, KernelProgram):
            raise InputError(f"the kernel of {path} is Python, so --source has no meaning")
        text = read_kernel(edits.sources, include, "", Path()).text
        program = dataclasses.replace(program, source=dataclasses.replace(program.source, text=text))
    return program, origin, spec


def rerun(saved: Archive, path: Path, device: Wanted, edits: Edits) -> Report:
    program, origin, spec = edited_program(saved, path, saved.layouts, edits)
    with reading(path):
        case = dataclasses.replace(saved.case(program), origin=origin)
    if spec:
        tolerances = {
            name: dataclasses.replace(case.tolerances[name], ulp=each.ulp, lanes=each.lanes)
            for name, each in spec.tolerances.items()
        }
        case = dataclasses.replace(case, tolerances=tolerances)
    sanitize = bool(saved.description.get("sanitize")) and isinstance(program, KernelProgram)
    return on_capable_route(program, device, lambda route: _repeated(case, route, sanitize))


def _repeated(case: Case, route: Route, sanitize: bool) -> Report:
    """Several times, since a race may need them."""
    with route.alone() as executor:
        for _ in range(REPEATS):
            if not (report := judge(case, executor)):
                return report
    if not sanitize:
        return report
    with Pool(1) as pool, pool.borrow() as worker:
        return sanitized(report, worker)
