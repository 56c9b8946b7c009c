"""Hypothesis strategies that lean toward trouble. Formats and types are given by name."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis import strategies as st

from clref.conformance.core.case import Case
from clref.conformance.executors.built_in import draw_case
from clref.conformance.executors.emulated import can_translate
from clref.conformance.generation.drawing import built
from clref.conformance.generation.ops import build_problem
from clref.conformance.generation.picker import Picker, Rejected, Scope
from clref.conformance.generation.values import DRAWN, random_values
from clref.conformance.networks.case import NetworkCase
from clref.conformance.networks.graphs import build_network
from clref.conformance.specs.against import truth_of
from clref.conformance.specs.custom_layer import read_spec
from clref.conformance.specs.plan import plan
from clref.conformance.specs.samples import Sampler, allowing_any_order
from clref.conformance.specs.space import Space
from clref.layouts.catalog import FORMATS
from clref.layouts.dtypes import CLDNN_TYPES, DTYPES, PIXELS, Array, DataType, data_type
from clref.layouts.errors import InputError
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.layout import Layout, as_layout
from clref.layouts.ops import OPS, find_op
from clref.opencl_backend.build.kernel import SupportKey
from clref.opencl_backend.execution import Build
from clref.opencl_backend.runtime.description import FEATURES, HOPPER_CORES, DeviceDescription
from clref.opencl_backend.selection.registry import find_kernel
from clref.opencl_backend.selection.selector import Choice, Preferences, consider


def dtypes(among: Iterable[str] | str | None = None) -> st.SearchStrategy[DataType]:
    """The named types, or else clDNN's seven. Wherever a strategy takes types, "all" names every one."""
    return st.sampled_from(_dtypes(among))


def formats(among: Iterable[str] | str | None = None) -> st.SearchStrategy[Format]:
    """The built-in formats, or those named."""
    return st.sampled_from(_formats(among))


def shapes(format: Format | str = "bfyx", max_elements: int = 4000) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes below, at and above each block of a format. They pass the limit only if a block forces it."""
    found = find_format(format)
    return built(lambda pick: pick.shape("shape", found, budget=max_elements))


def paddings(axes: str = "bfyx", most: int = 3) -> st.SearchStrategy[tuple[dict[str, int], dict[str, int]]]:
    """Pairs of lower and upper padding. Each side of each axis is drawn on its own."""
    side = st.fixed_dictionaries(dict.fromkeys(axes, st.integers(0, most)))
    return st.tuples(side, side)


def layouts(
    format: Iterable[str] | str | None = None,
    dtype: Iterable[str] | str | None = None,
    *,
    padded: bool = True,
    max_elements: int = 4000,
) -> st.SearchStrategy[Layout]:
    """Layouts in one of the given formats and types, with padding unless `padded` is false."""
    types = _dtypes(dtype)
    pool = [each for each in _formats(format) if not each.image or set(types) & set(PIXELS)]
    if not pool:
        raise InputError("an image format must be f16 or f32; allow one of those types")

    def layout(pick: Picker) -> Layout:
        chosen = pick.one("format", pool)
        kind = pick.one("dtype", [kind for kind in types if kind in PIXELS or not chosen.image])
        return pick.layout("input", kind, chosen, pick.shape("shape", chosen, budget=max_elements))

    return built(layout, Scope(key=SupportKey(pitches=padded)))


def arrays(layout: Layout | str) -> st.SearchStrategy[Array]:
    """Logical arrays for a layout: small integers, ordinary values, special ones, or any bits."""
    found = as_layout(layout)
    return st.builds(
        lambda kind, seed: random_values(np.random.default_rng(seed), found.dtype, found.shape, kind),
        st.sampled_from(DRAWN),
        st.integers(0, 2**32 - 1),
    )


def cases(
    op: str | None = None,
    *,
    kernel: str | None = None,
    format: Iterable[str] | str | None = None,
    dtype: Iterable[str] | str | None = None,
    specialised: bool = False,
) -> st.SearchStrategy[Case]:
    """Cases for `run_case`. Each involves one of the formats and one of the types, and suits the kernel."""
    forced = find_kernel(kernel, op) if kernel else None
    ops = [forced.op] if forced else [find_op(op).name] if op else list(OPS)
    device = DeviceDescription(features=frozenset((*FEATURES, HOPPER_CORES)))

    def case(pick: Picker) -> Case:
        problem = build_problem(pick.one("op", ops), pick)
        pick.assume(not forced or isinstance(consider(forced, problem, device, Preferences()), Choice))
        return draw_case(problem, pick, 0, kernel, Build(specialised))

    return built(case, _scope(format, dtype, forced.key if forced else None))


def spec_cases(spec: Path | str | None = None, /, **keys: Any) -> st.SearchStrategy[Case]:
    """Cases of a user's kernel for `run_case`. `spec` and `keys` are as for `verify`."""
    truth = truth_of(read_spec(spec, keys))
    space = Space(truth.spec, truth.spec.sub_group_sizes)
    if not (configs := plan(space, 1, 0)):
        raise InputError(f"no case fits {truth.spec.name}: {space.obstacle}")
    is_emulated = can_translate(configs[0].program, truth.spec.emulation)

    def case(pick: Picker) -> Case:
        if not (config := space.repaired(space.choose(pick))):
            raise Rejected
        drawn = list(Sampler(truth, config, pick.one("seed", range(64)), lambda program: is_emulated))
        kind, _, made = pick.one("values", drawn)
        return allowing_any_order(truth, config, kind, made)

    return built(case)


def networks(
    *, format: Iterable[str] | str | None = None, dtype: Iterable[str] | str | None = None
) -> st.SearchStrategy[NetworkCase]:
    """Short graphs in mixed formats for `run_network_case`. Each involves one of the formats and types."""
    # The kernels that a case forces must suit whatever device it meets.
    modest = DeviceDescription(features=frozenset(), max_group_size=128, local_memory_bytes=2**15)
    return built(lambda pick: build_network(pick, modest), _scope(format, dtype))


def _scope(format: Any, dtype: Any, key: SupportKey | None = None) -> Scope:
    """Without a kernel's key, a case has a type that clDNN lacks only if that was named."""
    names = tuple(each.name for each in _dtypes(dtype)) if dtype else ()
    formats = tuple(each.name for each in _formats(format)) if format else ()
    return Scope(formats, names, key or SupportKey(later_dtypes=names))


def _dtypes(among: Any) -> list[DataType]:
    if among is None:
        return list(CLDNN_TYPES)
    return list(DTYPES.values()) if among == "all" else [data_type(name) for name in _several(among)]


def _formats(among: Any) -> list[Format]:
    names = dict.fromkeys(("bfyx", *FORMATS)) if among is None else _several(among)
    return [find_format(name) for name in names]


def _several(given: Any) -> list[Any]:
    items = [given] if isinstance(given, str | Format | DataType) else list(given)
    if not items:
        raise InputError("an empty list leaves nothing to draw; name at least one, or give None for all")
    return items
