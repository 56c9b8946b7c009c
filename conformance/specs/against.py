"""A truth that is another spec's kernel."""

import contextlib
import dataclasses
import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from clref.conformance.core.allocation import Garbage
from clref.conformance.core.case import Case, Fusing
from clref.conformance.core.pool import Pool
from clref.conformance.core.report import Report
from clref.conformance.executors.panel import Ledger, Panel
from clref.conformance.executors.routes import Route
from clref.conformance.specs.block_inputs import decoded
from clref.conformance.specs.cases import make_case, starting_buffers
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.conformance.specs.space import Space
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.two_truths import Expectation
from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array
from clref.layouts.errors import BuildError, InputError
from clref.layouts.launch.source import KernelSource
from clref.layouts.notation import write_shape
from clref.layouts.validate import fits_shape
from clref.reference.conversion import convert


def truth_of(spec: Spec) -> Truth:
    return KernelTruth(spec, spec.against) if spec.against else Truth(spec)


class KernelTruth(Truth):
    """It runs on the emulator and in this process, unless `running_on` says otherwise."""

    is_kernel = True

    def __init__(self, spec: Spec, other: Spec) -> None:
        self.spec, self._other = spec, other
        self._matching = functools.lru_cache(64)(Space(other, other.sub_group_sizes).matching)
        self._is_opencl = isinstance(other.kernel, KernelSource)
        self._route, self._pool, self._ledger = Route(self._is_opencl), Pool(0), Ledger()
        self._trusted: weakref.WeakSet[Config] = weakref.WeakSet()

    @contextlib.contextmanager
    def running_on(self, route: Route, jobs: int) -> Iterator[None]:
        """A device that was named runs both kernels, so that they can be held to the same bits."""
        kept = self._route, self._pool
        if self._is_opencl and route.device and (route.needs_emulator or not route.emulates):
            self._route = Route(device=route.device)
        elif self._is_opencl:
            self._route = dataclasses.replace(route, emulates=True, device=None, is_isolated=True)
        try:
            with self._route.pool(jobs if self._is_opencl else 0) as self._pool:
                yield
        finally:
            self._route, self._pool = kept

    def unchecked(
        self,
        config: Config,
        inputs: Mapping[str, Array],
        wrap: Callable[[Array], Array] = np.asarray,
        arithmetic: Arithmetic | None = None,
    ) -> Any:
        results = self._results(config, inputs, Garbage.ZEROS, 0)
        if config not in self._trusted:
            for role, again in self._results(config, inputs, Garbage.LARGE, 1).items():
                if again.tobytes() != results[role].tobytes():
                    raise self._accusation(config, f"its {role} depends on memory that holds no input")
            self._trusted.add(config)
        return tuple(results.values()) if len(results) > 1 else results["output"]

    def reference_case(self, config: Config, inputs: Mapping[str, Array]) -> Case | None:
        return self._case(config, inputs, Garbage.ZEROS, 0) if self._is_opencl else None

    def _results(
        self, config: Config, inputs: Mapping[str, Array], garbage: Garbage, turn: int
    ) -> dict[str, Array]:
        case = self._case(config, inputs, garbage, turn)
        with self._pool.borrow() as worker:
            try:
                report: Report = Panel(self._route, worker, self._ledger, [case.program]).judge(case)
            except BuildError as error:
                raise BuildError(f"the kernel of against, {self._other.name}: {error}") from None
        if not report:
            raise self._accusation(config, report.describe()[0].splitlines()[0])
        return {role: report.execution.after[role].data for role in self.spec.outputs}

    def _accusation(self, config: Config, what: str) -> InputError:
        return InputError(
            f"against names {self._other.name}, which is at fault itself for {config}: {what}; "
            "verify that kernel first, or give its spec an assume or an allow"
        )

    def _case(self, config: Config, inputs: Mapping[str, Array], garbage: Garbage, turn: int) -> Case:
        """Any result passes it."""
        other, theirs, random = self._other, self._matching(config), np.random.default_rng(0)
        ours = self.spec.blocks
        if unlike := [role for role, block in other.blocks.items() if ours.get(role) != block]:
            raise InputError(
                f"against takes {unlike[0]} as {other.blocks[unlike[0]]}; give it that dtype here too"
            )
        inputs = decoded({role: ours[role] for role in ours.keys() - other.blocks.keys()}, inputs)
        given = {role: self._converted(config, theirs, role, each) for role, each in inputs.items()}
        outputs = {role: theirs.layouts[role] for role in other.outputs}
        anything = Expectation(
            {role: np.ones(each.shape, each.dtype.numpy) for role, each in outputs.items()},
            {
                role: dataclasses.replace(each, allowance=np.full(outputs[role].shape, np.inf))
                for role, each in other.tolerances(theirs.layouts).items()
            },
        )
        buffers = starting_buffers(other, theirs, random)[turn]
        case = make_case(other, theirs, given, anything, garbage, buffers, random)
        fusings = (case.emulation.fusing, self.spec.emulation.fusing, Fusing.SEPARATE)
        return case.with_fusing(next(each for each in fusings if each is not Fusing.BOTH))

    def _converted(self, config: Config, theirs: Config, role: str, values: Array) -> Array:
        layout = theirs.layouts[role]
        if not fits_shape(values, layout.shape):
            raise InputError(
                f"for {config}, {role} has the shape {write_shape(values.shape)} here and "
                f"{write_shape(layout.shape)} in against; sizes are matched by name, so use the same names"
            )
        if not np.can_cast(values.dtype, layout.dtype.numpy):
            raise InputError(
                f"{role} is {config.layouts[role].dtype} here, but against takes {layout.dtype}, which "
                "cannot hold all of those values; list the same dtype there"
            )
        return convert(values, layout.dtype).reshape(layout.shape)
