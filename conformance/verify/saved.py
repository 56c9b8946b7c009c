"""Save a failing case of a user's kernel, and run it again with the saved kernel or an edited one."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clref.conformance.core import archive
from clref.conformance.core.archive import Archive
from clref.conformance.core.comparison import Finding
from clref.conformance.core.summary import Failure
from clref.conformance.diagnosis.experiments import REPEATS
from clref.conformance.specs.config import Case, make_launch
from clref.conformance.specs.expectation import Rules
from clref.conformance.specs.runs import Outcome, Run, run_once
from clref.conformance.specs.samples import Sample
from clref.conformance.specs.spec import Spec, UserFunction, load_spec
from clref.conformance.specs.sweep import Station, on_capable_device, sanitized
from clref.conformance.verify import buffers, report
from clref.conformance.verify import index_overflow as far
from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError
from clref.layouts.integers import whole
from clref.layouts.launch.source import UserKernel, read_kernel
from clref.layouts.layout import Layout
from clref.opencl_backend.runtime.discovery import Candidate
from clref.opencl_backend.user.building import Launch
from clref.opencl_backend.user.launching import SCALARS, scalar


@dataclass(frozen=True)
class _Saved:
    kernel: UserKernel | UserFunction | None
    launch: Launch
    layouts: Mapping[str, Layout]
    rules: Rules
    timeout: float


def describe(spec: Spec, case: Case, device: str | None) -> dict[str, Any]:
    """What every saved case of this kind says. Paths are relative, since it may be replayed elsewhere."""
    origin = {
        key: [_portable(each) for each in value] if isinstance(value, list) else _portable(value)
        for key, value in spec.origin.items()
    }
    return {
        "kind": "verify",
        "name": spec.name,
        "device": device,
        "kernel": dataclasses.asdict(spec.kernel) if isinstance(spec.kernel, UserKernel) else None,
        "launch": dataclasses.asdict(case.launch),
        "choices": dict(case.choices),
        "rules": dataclasses.asdict(Rules.of(spec)),
        "timeout": spec.timeout,
        "origin": origin,
    }


def to_archive(
    spec: Spec, outcome: Outcome, other: Run | None, failure: Failure, device: str | None
) -> Archive:
    run = outcome.shown
    assert run.sample.expected is not None
    errors = [
        *map(str, filter(None, [run.mishap])),
        *(f"Oclgrind: {each}" for each in outcome.objections or ()),
    ]
    description = {
        **describe(spec, outcome.case, device),
        "tensors": {role: str(layout) for role, layout in run.layouts.items()},
        "guard_bytes": run.guard_bytes,
        "exact_nan": True,
        "error": "\n".join(errors) if not run.findings else "",
        "sanitize": bool(outcome.objections),
        "cause": {key: failure.details[key] for key in ("cause", "explanation", "condition")},
    }
    arrays = {f"before_{role}": raw for role, raw in run.before.items()}
    arrays |= {f"actual_{role}": raw for role, raw in run.actual.items()}
    # expected_output has what the rules tolerate copied into it, so a new run needs the plain values too.
    arrays |= {"expected_output": run.right, "values_output": run.sample.expected}
    return Archive(
        description, arrays | ({"another_output": other.actual["output"]} if other and other.actual else {})
    )


def saved_findings(saved: Archive) -> list[Finding]:
    layouts, arrays = saved.layouts, saved.arrays
    if "actual_output" not in arrays:
        return []
    before, actual = ({role: arrays[f"{when}_{role}"] for role in layouts} for when in ("before", "actual"))
    return buffers.find_faults(
        layouts, saved.description["guard_bytes"], before, arrays["expected_output"], actual
    )


def find_current(saved: Archive, root: Path) -> dict[str, Any]:
    """The arguments with which `replay` runs today's version of the kernel, looked for below `root`."""
    origin = saved.description.get("origin", {})

    def found(name: str) -> Path | None:
        parts = Path(name).parts
        places = (root.joinpath(*parts[start:]) for start in range(len(parts)))
        return next(
            (each for each in places if each.is_file() and each.resolve().is_relative_to(root.resolve())),
            None,
        )

    if "spec" in origin and (spec := found(origin["spec"])):
        return {"spec": spec}
    sources = [found(each) for each in origin.get("sources", [])]
    return {"sources": sources} if sources and all(sources) else {}


def replay_saved(
    saved: Archive, path: Path, device: str | int | None, sources: Sequence[Path], spec_path: Path | None
) -> tuple[Failure | None, str | None]:
    with archive.reading(path):
        case, described = _read(saved), saved.description
        include = [Path(each) for each in described["origin"].get("include", [])]
        choices = {
            name: value if isinstance(value, str) else whole(value, name)
            for name, value in described["choices"].items()
        }
    if spec_path:
        spec = load_spec(spec_path)
        if list(spec.tensors) != list(case.layouts):
            raise InputError(
                f"{spec_path} has other tensors than {path}, which has {', '.join(case.layouts)}"
            )
        rules = dataclasses.replace(Rules.of(spec), signed_zeros=case.rules.signed_zeros)
        launch = make_launch(spec, case.layouts, choices)
        case = _Saved(spec.kernel, launch, case.layouts, rules, spec.timeout)
    if case.kernel is None:
        raise InputError(
            f"the kernel of {path} is Python, which a saved case never holds; give --spec, or --offline"
        )
    if sources:
        if not isinstance(case.kernel, UserKernel):
            raise InputError(f"the kernel of {path} is Python, so --source has no meaning")
        text = read_kernel(sources, case.kernel.entry, include, "", Path()).text
        case = dataclasses.replace(case, kernel=dataclasses.replace(case.kernel, text=text))
    if "far" in described:
        assert isinstance(case.kernel, UserKernel)
        return far.replay(case.kernel, case.launch, case.layouts, device, case.timeout)
    assert case.kernel
    return on_capable_device(case.kernel, device, lambda chosen: _rerun(saved, case, chosen))


def _rerun(saved: Archive, case: _Saved, device: Candidate | None) -> tuple[Failure | None, str | None]:
    assert case.kernel
    guard_bytes, objections = saved.description["guard_bytes"], None
    before = {role: saved.arrays[f"before_{role}"] for role in case.layouts}
    sample = Sample("saved", {}, saved.arrays["values_output"])
    with Station(case.kernel, device, case.timeout) as station:
        loaded = next(station.load([case.launch], [case.layouts], guard_bytes))
        # Several times, since a race may need them.
        for _ in range(REPEATS):
            run = run_once(loaded.execute, case.rules, case.layouts, guard_bytes, before, sample, "saved")
            if run.failed:
                break
        if saved.description.get("sanitize") and not run.failed:
            objections = sanitized(station, case.launch, loaded, run, must_finish=True)
    name = str(device.description) if device else None
    if not run.failed and not objections:
        return None, name
    lines = [f"{role}: {layout}" for role, layout in case.layouts.items()]
    lines += [report.describe_launch(case.launch)] * bool(case.launch.global_size) + report.describe_run(
        run, objections
    )
    return Failure("\n".join(lines), details={"findings": [each.to_json() for each in run.findings]}), name


def _read(saved: Archive) -> _Saved:
    described = saved.description
    layouts = saved.layouts or {role: Layout.parse(text) for role, text in described["far"].items()}
    kernel, launch, rules = described["kernel"], described["launch"], described["rules"]
    arguments = tuple((str(kind), value) for kind, value in launch["arguments"])
    for kind, value in arguments:
        _ = (
            layouts[value]
            if kind == "tensor"
            else scalar(kind, value)
            if kind in SCALARS
            else whole(value, kind, 1)
        )
    if "far" not in described:
        values: Array = saved.arrays["values_output"]
        if (values.shape, values.dtype) != (layouts["output"].shape, np.dtype(layouts["output"].dtype.numpy)):
            raise ValueError("values_output does not fit the output")
    sizes = [
        tuple(whole(each, "a launch size", 0) for each in launch[key] or ())
        for key in ("global_size", "local_size")
    ]
    return _Saved(
        kernel and UserKernel(str(kernel["text"]), str(kernel["entry"]), tuple(map(str, kernel["options"]))),
        Launch(
            str(launch["macros"]),
            arguments,
            sizes[0],
            sizes[1] or None,
            bool(launch["backwards"]),
            int(launch["sub_group_size"]),
        ),
        layouts,
        Rules(int(rules["ulp"]), str(rules["lanes"]), bool(rules["signed_zeros"])),
        float(described["timeout"]),
    )


def _portable(path: str) -> str:
    with contextlib.suppress(ValueError):
        return Path(os.path.relpath(path)).as_posix()
    return path
