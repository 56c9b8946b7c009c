"""`init`: write a spec and a truth file for a kernel, where no file is in the way."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clref.conformance.skeleton.first_build import build
from clref.conformance.skeleton.guessing import guess
from clref.conformance.skeleton.texts import spec_text, truth_text
from clref.layouts.errors import InputError, unknown
from clref.layouts.launch.source import read_kernel


class WrittenSkeleton(NamedTuple):
    spec: Path
    truth: Path
    missing_macros: list[str]


def write_skeleton(
    sources: Sequence[Path], entry: str | None, include: Sequence[Path], options: str, folder: Path | None
) -> WrittenSkeleton:
    """The files are named after the last source, or after the kernel if there are several."""
    folder = folder or sources[-1].parent
    if absent := [each for each in include if not each.is_dir()]:
        raise InputError(f"{absent[0]} is no folder; -I takes a folder to search for headers")
    module, first = build(read_kernel(sources, [*include, folder], options, folder))
    kernels = list(module.kernels)
    if not kernels:
        raise InputError(f"{sources[-1]} has no kernel; if an #if hides it, define its macro with -D")
    if entry is None and len(kernels) > 1:
        raise InputError(f"{sources[-1]} has several kernels; choose one with --entry: {', '.join(kernels)}")
    if entry is not None and entry not in kernels:
        raise unknown("kernel", entry, kernels)
    skeleton = guess(module, entry or kernels[0], first)
    stem = skeleton.entry if len(kernels) > 1 else sources[-1].stem
    spec, truth = folder / f"{stem}.toml", folder / f"{stem}_truth.py"
    if taken := [each for each in (spec, truth) if os.path.lexists(each)]:
        raise InputError(
            f"{taken[0]} exists, and nothing was written; move it, or name another folder with -o"
        )
    paths = [_seen_from(folder, each) for each in sources]
    build_keys = {
        "source": paths if len(paths) > 1 else paths[0],
        "include": [_seen_from(folder, each) for each in include],
        "options": options,
    }
    texts = {spec: spec_text(skeleton, build_keys, truth.name), truth: truth_text(skeleton)}
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    return WrittenSkeleton(spec, truth, first.missing_names)


def _seen_from(folder: Path, path: Path) -> str:
    whole = path.parent.resolve() / path.name
    try:
        return Path(os.path.relpath(whole, folder.resolve())).as_posix()
    except ValueError:
        # On Windows no relative path leads to another drive.
        return whole.as_posix()
