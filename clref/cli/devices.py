"""clref devices"""

import dataclasses
from typing import Any

import click

from clref.cli.options import device_option, json_option
from clref.cli.render import print_json, say
from clref.opencl_backend.runtime.description import FEATURES
from clref.opencl_backend.runtime.discovery import Candidate, candidates, failed_runtimes, find_device


@click.command()
@device_option
@json_option
def command(device: str | None, as_json: bool) -> None:
    """List the OpenCL devices, and what each was measured to do."""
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


def _as_json(candidate: Candidate) -> dict[str, Any]:
    described = {
        **dataclasses.asdict(candidate.description),
        "features": sorted(candidate.description.features),
    }
    measured = {"measured": candidate.measured.facts, "traits": vars(candidate.traits)}
    return {"index": candidate.index, **described, "library": candidate.identity.library, **measured}
