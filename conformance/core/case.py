"""A `Case` holds every byte of one run; an `Executor` runs it, and gives an `Execution`."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from clref.conformance.core.allocation import Allocation
from clref.conformance.core.python_loader import UserFunction
from clref.conformance.core.tolerance import Measure, Tolerance
from clref.layouts.block_type import BlockType
from clref.layouts.dtypes import Array
from clref.layouts.errors import BuildError, LaunchError, LaunchSizeError
from clref.layouts.launch.binding import Access, Binding
from clref.layouts.launch.observation import Observation, ObservedFault, SourceLine
from clref.layouts.launch.program import KernelProgram
from clref.layouts.layout import Layout
from clref.layouts.problem import Problem
from clref.layouts.system.worker import WorkerLost
from clref.opencl_backend.execution import Build
from clref.reference.emulator.rounding import Rounded

TIMEOUT_SECONDS = 10.0


class BuiltIn(NamedTuple):
    """One of the selector's kernels."""

    problem: Problem[Any]
    kernel: str | None
    """The kernel to force; None leaves it to the selector."""
    build: Build


Program: TypeAlias = BuiltIn | KernelProgram | UserFunction


@dataclass(frozen=True)
class Origin:
    """What a case of a user's kernel was made from."""

    name: str = ""
    choices: Mapping[str, Any] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    timeout: float = TIMEOUT_SECONDS
    files: Mapping[str, Any] = field(default_factory=dict)
    """The spec, the sources and the folders of headers, so that a replay can find today's version."""

    def __str__(self) -> str:
        return write_sizes(self.sizes)


def write_sizes(sizes: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in sizes.items())


class Fusing(StrEnum):
    """Whether mad and a*b+c round once or twice on the emulator. OpenCL allows both."""

    FUSED = "fused"
    SEPARATE = "separate"
    BOTH = "both"


@dataclass(frozen=True)
class Emulation:
    """The device that the emulator plays, and what it is not to count as a fault."""

    allow: tuple[str, ...] = ()
    """Kinds of observation, and lines as in "k.cl:12"."""
    extensions: tuple[str, ...] | None = None
    fusing: Fusing = Fusing.BOTH
    groups: tuple[int, ...] = ()
    """If only a sample of the work-groups is to run, their linear ids."""


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    bindings: tuple[Binding, ...]
    before: Mapping[str, Allocation]
    expected: Mapping[str, Array]
    """The logical array of each output. A built-in kernel's follows from how the chosen kernel sums."""
    tolerances: Mapping[str, Tolerance]
    program: Program
    origin: Origin = Origin()
    emulation: Emulation = Emulation()
    reference: "Case | None" = None
    """The run of another kernel that gave `expected`. That kernel rounds too."""

    def __post_init__(self) -> None:
        # An output in place starts as its input, whoever has changed that.
        if shared := {name: self.before[source] for name, source in self.aliases.items()}:
            object.__setattr__(self, "before", {**self.before, **shared})

    @property
    def aliases(self) -> dict[str, str]:
        """For each output in place, its input."""
        return {each.name: each.alias for each in self.bindings if each.alias}

    @property
    def blocks(self) -> dict[str, BlockType]:
        """For each input of a block type, that type."""
        return {each.name: each.blocks for each in self.bindings if each.blocks}

    @property
    def layouts(self) -> dict[str, Layout]:
        return {each.name: each.layout for each in self.bindings}

    @property
    def inputs(self) -> dict[str, Array]:
        """The logical arrays that the program reads."""
        read = [each for each in self.bindings if each.access in (Access.READ, Access.READ_WRITE)]
        return {each.name: self.before[each.name].data for each in read if not each.alias}

    @property
    def allocations(self) -> dict[str, Array]:
        """The bytes of each buffer and its guards before the run."""
        return {name: each.raw for name, each in self.before.items()}

    @property
    def sizes(self) -> Mapping[str, int]:
        return self.origin.sizes

    @property
    def problem(self) -> Problem[Any]:
        return self._built_in.problem

    @property
    def kernel(self) -> str | None:
        return self._built_in.kernel

    @property
    def build(self) -> Build:
        return self._built_in.build

    @property
    def _built_in(self) -> BuiltIn:
        if not isinstance(self.program, BuiltIn):
            raise AttributeError("only a case of a built-in kernel has a problem, a kernel and a build")
        return self.program

    def with_fusing(self, way: Fusing) -> "Case":
        return replace(self, emulation=replace(self.emulation, fusing=way))

    def with_other_fusing(self) -> "Case":
        return self.with_fusing(Fusing.SEPARATE if self.emulation.fusing is Fusing.FUSED else Fusing.FUSED)

    def with_measured_rounding(self) -> "Case":
        measured = {name: replace(each, measure=Measure.ROUNDING) for name, each in self.tolerances.items()}
        return replace(self, tolerances=measured)

    def describe(self) -> list[str]:
        """A line for each tensor, and one for the launches."""
        lines = [f"  {each.name}: {_describe_buffer(each)}" for each in self.bindings]
        return [*lines, f"  {self.program}"] if isinstance(self.program, KernelProgram) else lines

    def __repr__(self) -> str:
        if not isinstance(self.program, BuiltIn):
            return "\n".join([f"{self.origin.name}: {self.origin}".strip(), *self.describe()])
        if not self.kernel:
            return str(self.problem)
        mode = "specialised" if self.build.specialised else "shape-generic"
        return f"{self.problem}\n  kernel: {self.kernel} ({mode})"


def _describe_buffer(binding: Binding) -> str:
    if binding.access is Access.SCRATCH:
        return f"{binding.layout.size_bytes} bytes"
    words = [f"the buffer of {binding.alias}" if binding.alias else str(binding.layout)]
    if binding.blocks:
        words.append(f"the bytes of {binding.blocks} blocks")
    if image := binding.image:
        size = f"{image.width} by {image.height}" if image.height else image.width
        words.append(f"as an image of {size} {image.order} texels")
    return ", ".join(words)


def bind(inputs: Mapping[str, Layout], outputs: Mapping[str, Layout]) -> tuple[Binding, ...]:
    return (
        *(Binding(name, layout, Access.READ) for name, layout in inputs.items()),
        *(Binding(name, layout, Access.WRITE) for name, layout in outputs.items()),
    )


class Symptom(StrEnum):
    """The broad kind of a failure, which shrinking keeps. `NONE` is false."""

    NONE = ""
    WRONG = "wrong bits"
    OBSERVED = "a fault was observed"
    NO_BUILD = "does not compile"
    NO_LAUNCH = "cannot launch"
    NO_RUN = "could not run"
    """A user's kernel was refused, or raised an exception."""
    CRASHED = "crashed"
    HUNG = "hung"


class Mishap(NamedTuple):
    """Why a program gave no result at all."""

    symptom: Symptom
    text: str
    is_about_sizes: bool = False

    @classmethod
    def of(
        cls, error: WorkerLost | BuildError | LaunchError, refusal: Symptom = Symptom.NO_LAUNCH
    ) -> "Mishap":
        if isinstance(error, WorkerLost):
            return cls(Symptom.HUNG if error.hung else Symptom.CRASHED, str(error))
        if isinstance(error, ObservedFault):
            return cls(Symptom.OBSERVED, str(error))
        symptom = Symptom.NO_BUILD if isinstance(error, BuildError) else refusal
        return cls(symptom, str(error), isinstance(error, LaunchSizeError))

    def __str__(self) -> str:
        return f"{self.symptom}: {self.text}"


class Compiled(NamedTuple):
    """What an executor learnt when it built a program."""

    source: str = ""
    """The final text of a built-in kernel."""
    clash: str = ""
    """How a pointer's type contradicts its tensor's."""
    is_batched: bool = False
    sub_group_size: int = 0
    """0 if the kernel uses no sub-groups, or if a device picks their size and does not tell it."""
    asks_for_size: bool = False
    has_fusable: bool = False


class Coverage(NamedTuple):
    """What else the emulator learnt from a run."""

    lines: Mapping[SourceLine, bool] = {}
    """Whether each line ran."""
    arms: Mapping[SourceLine, bool] = {}
    """Whether each arm of an #if was compiled."""
    store_lines: Mapping[str, Sequence[SourceLine]] = {}
    allowed: tuple[Observation, ...] = ()
    rounded: Rounded = Rounded()
    """Known only for a run with noise."""
    steps: float = 0
    stored_types: Mapping[str, Set[np.dtype[Any]]] = {}


@dataclass(frozen=True, eq=False)
class Execution:
    device: str | None
    after: Mapping[str, Allocation] = field(default_factory=dict)
    """Empty if the program never finished."""
    mishap: Mishap | None = None
    observations: tuple[Observation, ...] = ()
    compiled: Compiled = field(default_factory=Compiled)
    coverage: Coverage = field(default_factory=Coverage)
    printed: str = ""


class Executor(Protocol):
    def __call__(self, case: Case, /) -> Execution:
        """Run the case's program on its allocations. A fault of the program is never an exception."""
