"""A saved case: one .npz file with a JSON description and plain arrays. Loading it runs no code.

docs/schemas.md has the format.
"""

import contextlib
import hashlib
import importlib.metadata
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clref.conformance.core.allocation import Allocation
from clref.conformance.core.case import BuiltIn, Case, Execution, Program
from clref.conformance.core.comparison import Finding, compare_all
from clref.conformance.core.migration import VERSION, upgraded
from clref.conformance.core.saved_program import describe_program
from clref.conformance.core.tolerance import Lanes, Measure, Tolerance
from clref.layouts.block_type import BlockType, block_axis
from clref.layouts.dtypes import U8, Array, native_dtype, to_native
from clref.layouts.errors import InputError, quote
from clref.layouts.integers import whole
from clref.layouts.launch.binding import Access, Binding, ImageFormat
from clref.layouts.layout import Layout
from clref.layouts.ops import find_op
from clref.layouts.problem import Problem
from clref.layouts.system.files import replacing
from clref.layouts.system.limits import require_memory
from clref.opencl_backend.execution import Build

_DESCRIPTION = "description"
_TOLERANCE_ARRAYS = ("allowance", "second", "measured")


@dataclass(frozen=True)
class Archive:
    description: dict[str, Any]
    arrays: Mapping[str, Array]

    @property
    def kind(self) -> str:
        return str(self.description["kind"])

    @property
    def layouts(self) -> dict[str, Layout]:
        return {role: Layout.parse(text) for role, text in self.description.get("tensors", {}).items()}

    @property
    def replay_options(self) -> tuple[str, ...]:
        """What `clref replay` needs besides the file, which may hold OpenCL source but never Python."""
        if "origin" not in self.description or self.description["program"]:
            return ()
        spec = self.description["origin"].get("spec")
        return ("--spec", spec) if spec else ("--offline",)

    def findings(self) -> list[Finding]:
        """How the run that was saved went wrong. This needs no device."""
        if not (after := self._allocations("actual")):
            return []
        return compare_all(self._bindings(), self._allocations("before"), after, *self._expectation())

    def case(self, program: Program) -> Case:
        """The saved allocations and expectations, for the saved program or for another."""
        return Case(self._bindings(), self._allocations("before"), *self._expectation(), program)

    def built_in(self) -> BuiltIn:
        saved, inputs = self.description, self.layouts
        output = inputs.pop("output")
        problem = Problem(find_op(saved["op"]).from_params(saved["params"]), inputs, output)
        return BuiltIn(problem, saved["kernel"], Build(**saved["build"]))

    def _bindings(self) -> tuple[Binding, ...]:
        found = []
        for name, layout in self.layouts.items():
            saved = self.description["bindings"][name]
            image = ImageFormat(*saved["image"]) if saved.get("image") else None
            alias = saved.get("alias")
            if alias is not None and self.layouts[alias] != layout:
                raise ValueError(f"{name} and {alias} are one buffer, but have two layouts")
            access, has_init = Access(saved["access"]), bool(saved.get("has_init"))
            blocks = _block_type(layout, *saved["blocks"]) if saved.get("blocks") else None
            found.append(Binding(name, layout, access, image, alias, has_init, blocks=blocks))
        return tuple(found)

    def _allocations(self, moment: str) -> dict[str, Allocation]:
        return {
            name: Allocation(layout, self.description["guard_bytes"], self.arrays[f"{moment}_{name}"])
            for name, layout in self.layouts.items()
            if f"{moment}_{name}" in self.arrays
        }

    def _expectation(self) -> tuple[dict[str, Array], dict[str, Tolerance]]:
        expected, tolerances, right = {}, {}, self._allocations("expected")
        for name in (each.name for each in self._bindings() if each.is_output):
            layout, saved = right[name].layout, self.description["tolerances"][name]
            values = self.arrays.get(f"values_{name}", to_native(right[name].data))
            allowance, second, measured = (self.arrays.get(f"{key}_{name}") for key in _TOLERANCE_ARRAYS)
            for each in (values, values if second is None else second):
                if (each.shape, each.dtype) != (layout.shape, native_dtype(layout.dtype.numpy)):
                    raise ValueError(f"the expected values of {name} do not fit that tensor")
            expected[name] = values.astype(layout.dtype.numpy)
            tolerances[name] = Tolerance(
                int(saved.get("ulp", 0)),
                Lanes(saved["lanes"]),
                bool(saved.get("signed_zeros", True)),
                bool(saved.get("exact_nan", False)),
                float(saved.get("rtol", 0)),
                float(saved.get("atol", 0)),
                None if allowance is None else allowance.astype(float).reshape(values.shape),
                None if second is None else second.astype(layout.dtype.numpy),
                Measure(saved.get("measure", Measure.NOTHING)),
                None if measured is None else measured.astype(float).reshape(values.shape),
            )
        return expected, tolerances

    def try_save(self, folder: Path, stem: str, notes: list[str]) -> Path | None:
        """`save`, except that a folder which cannot be written only adds a note."""
        try:
            return self.save(folder, stem)
        except OSError as error:
            notes.append(f"the case could not be saved in {folder}: {error.strerror or error}")
            return None

    def save(self, folder: Path, stem: str) -> Path:
        """Write the case under a name that ends in its digest, so that no other case is overwritten."""
        described = {"version": VERSION, **self.description, "versions": _versions()}
        text = np.frombuffer(json.dumps(described, indent=1).encode(), np.uint8)
        arrays: dict[str, Any] = {_DESCRIPTION: text, **self.arrays}
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()
        path = folder / f"{re.sub(r'[^A-Za-z0-9_]+', '-', stem)[:80]}-{digest[:10]}.npz"
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            np.savez_compressed(file, **arrays)
        return path


def write_case(case: Case, execution: Execution, findings: Sequence[Finding]) -> Archive:
    """A run as a saved case, of the kind "check" for a built-in kernel and "verify" for a user's."""
    arrays = {f"before_{name}": each.raw for name, each in case.before.items()}
    arrays |= {f"actual_{name}": each.raw for name, each in execution.after.items()}
    arrays |= {f"expected_{name}": nearest_right(case, execution, findings, name) for name in case.expected}
    errors = [str(execution.mishap)] if execution.mishap else []
    errors += [] if findings else [each.text for each in execution.observations]
    description = {
        "tensors": {name: str(layout) for name, layout in case.layouts.items()},
        "bindings": {each.name: _describe_binding(each) for each in case.bindings},
        "tolerances": {name: _describe_tolerance(each) for name, each in case.tolerances.items()},
        "guard_bytes": next(iter(case.before.values())).guard_bytes,
        "device": execution.device,
        "error": "\n".join(errors),
    }
    if isinstance(case.program, BuiltIn):
        op = case.problem.op
        description |= {"kind": "check", "op": op.name, "params": op.params, "kernel": case.kernel}
        description |= {"build": case.build._asdict(), "source": execution.compiled.source}
        return Archive(description, arrays)
    description |= {"kind": "verify", **describe_program(case.program, case.origin, case.emulation)}
    arrays |= {f"values_{name}": to_native(each) for name, each in case.expected.items()}
    for name, tolerance in case.tolerances.items():
        held = {f"{key}_{name}": getattr(tolerance, key) for key in _TOLERANCE_ARRAYS}
        arrays |= {key: to_native(each) for key, each in held.items() if each is not None}
    return Archive(description, arrays)


def nearest_right(case: Case, execution: Execution, findings: Sequence[Finding], name: str) -> Array:
    """An output's bytes with its faults put right, so that every byte which differs from them is a fault."""
    right = execution.after.get(name) or case.before[name].with_data(case.expected[name])
    for finding in findings:
        if finding.tensor == name:
            right = right.with_slots(finding.offsets + right.origin, finding.expected)
    return right.raw


def _block_type(layout: Layout, name: str, values: int, size_bytes: int) -> BlockType:
    block = BlockType(str(name), whole(values, "a block's values", 1), whole(size_bytes, "its bytes", 2))
    if layout.dtype is not U8 or layout.shape[block_axis(layout.shape)] % block.size_bytes:
        raise ValueError(f"{layout} holds no whole blocks of {block}")
    return block


def _describe_binding(binding: Binding) -> dict[str, Any]:
    return {key: value for key, value in binding._asdict().items() if key not in ("name", "layout", "tensor")}


def _describe_tolerance(tolerance: Tolerance) -> dict[str, Any]:
    return {key: value for key, value in vars(tolerance).items() if key not in _TOLERANCE_ARRAYS}


def load(path: Path | str) -> Archive:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no file {path}; give the .npz file that a failing run saved")
    with reading(path):
        with zipfile.ZipFile(path) as entries:
            require_memory(sum(entry.file_size for entry in entries.infolist()), path)
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        description = json.loads(arrays.pop(_DESCRIPTION).tobytes())
        version = description["version"]
    if version not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has format version {quote(version)}, but this clref reads up to {VERSION}; upgrade it"
        )
    with reading(path):
        archive = Archive(upgraded(description), arrays)
        _check_sizes(archive)
    return archive


@contextlib.contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn whatever goes wrong while a saved case is taken apart into one clear error."""
    try:
        yield
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(
            f"{path} is damaged or is not a saved case ({cause}); fetch or save it again"
        ) from None


def _check_sizes(archive: Archive) -> None:
    if not archive.kind:
        raise ValueError("it has no kind")
    for role, layout in archive.layouts.items():
        size = layout.size_bytes + 2 * archive.description["guard_bytes"]
        for name in (f"before_{role}", *({f"expected_{role}", f"actual_{role}"} & archive.arrays.keys())):
            if archive.arrays[name].shape != (size,) or archive.arrays[name].dtype != np.uint8:
                raise ValueError(f"{name} is not {size} bytes")


def _versions() -> dict[str, str]:
    found = {}
    for package in ("clref", "numpy", "pyopencl"):
        try:
            found[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            found[package] = "not installed"
    return found
