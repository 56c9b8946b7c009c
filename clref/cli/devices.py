"""clref devices"""

import dataclasses
import os
from typing import Any

import click

from clref.cli.options import device_option, json_option
from clref.cli.render import print_json, say
from clref.opencl_backend.runtime.description import FEATURES
from clref.opencl_backend.runtime.discovery import Candidate, candidates, failed_runtimes, find_device
from clref.opencl_backend.runtime.libraries import installed_pocl


@click.command()
@device_option
@click.option("--install", is_flag=True, help="First fetch PoCL from conda-forge into your data folder.")
@json_option
def command(device: str | None, install: bool, as_json: bool) -> None:
    """List the OpenCL devices, and what each was measured to do."""
    if install:
        _install()
    chosen = find_device(device)
    working = [each for each in candidates() if not each.broken]
    dropped = {f"{each.index}: {each.description}": each.broken for each in candidates() if each.broken}
    dropped |= failed_runtimes()
    if as_json:
        print_json({"default": chosen.index, "devices": list(map(_as_json, working)), "dropped": dropped})
        return
    for each in working:
        found = each.description
        say(f"{each.index}: {found}{'  [in use]' if each is chosen else ''}")
        kind, mebibytes = "GPU" if found.is_gpu else "CPU", found.max_allocation_bytes // 2**20
        say(f"   {kind}, driver {found.version}, {found.compute_units} compute units")
        say(f"   largest buffer {mebibytes} MiB, largest work-group {found.max_group_size}")
        features = {name: name in found.features for name in FEATURES}
        for name, holds in (features | each.measured.facts | vars(each.traits)).items():
            say(f"   {name}: {'yes' if holds else 'no'}")
    for name, reason in dropped.items():
        say(f"dropped {name}: {reason}")


def _install() -> None:
    from rich import console, progress

    from clref.opencl_backend.runtime.installation import install

    terminal = console.Console(stderr=True)
    columns = (progress.TextColumn("fetching PoCL"), progress.BarColumn(), progress.DownloadColumn())
    with progress.Progress(
        *columns, console=terminal, transient=True, disable=not terminal.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        is_new = install(lambda sizes: bar.update(task, completed=sizes[0], total=sizes[1]))
    say(f"PoCL {'is now' if is_new else 'was already'} installed in {installed_pocl()}", error=True)
    if os.environ.get("OCL_ICD_VENDORS"):
        say("note: clref does not look there while OCL_ICD_VENDORS is set", error=True)


def _as_json(candidate: Candidate) -> dict[str, Any]:
    described = {
        **dataclasses.asdict(candidate.description),
        "features": sorted(candidate.description.features),
    }
    measured = {"measured": candidate.measured.facts, "traits": vars(candidate.traits)}
    return {"index": candidate.index, **described, "library": candidate.identity.library, **measured}
