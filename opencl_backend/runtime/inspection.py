"""Ask runtimes about their devices in child processes, and remember the answers on disk."""

import dataclasses
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from clref.layouts.errors import Error
from clref.layouts.system import disk_cache
from clref.layouts.system.worker import Worker
from clref.opencl_backend.runtime import probe
from clref.opencl_backend.runtime.description import DeviceDescription, Identity, Traits
from clref.opencl_backend.runtime.libraries import fingerprint
from clref.opencl_backend.runtime.loader import describe, load
from clref.opencl_backend.runtime.programs import read_source

LIST_SECONDS = 60
PROBE_SECONDS = 120
_FAILURE_KEPT_TIMES = 200
_FAILURE_KEPT_SECONDS = 3600
_Answer = dict[str, Any]


@dataclass(frozen=True)
class Measurements:
    broken: str | None = None
    options: tuple[str, ...] = ()
    facts: dict[str, bool] = field(default_factory=dict)
    traits: Traits = field(default_factory=Traits)

    @property
    def shortfalls(self) -> list[str]:
        """What bit-exact results rely on, and this device lacks."""
        return [name for name in probe.NEEDED if not self.facts.get(name)]


def list_devices(library: str) -> tuple[dict[Identity, DeviceDescription], str | None]:
    """The devices of one runtime, or why it has none."""
    shape = [each.name for kind in (Identity, DeviceDescription) for each in dataclasses.fields(kind)]
    answer = _ask(lambda worker: worker.call(_list, library, timeout=LIST_SECONDS), library, shape)
    devices = {}
    for identity, described in answer.get("devices", ()):
        tuples = {name: tuple(value) for name, value in described.items() if isinstance(value, list)}
        features = {"features": frozenset(described["features"])}
        devices[Identity(**identity)] = DeviceDescription(**described | tuples | features)
    return devices, answer.get("failure")


def measure(identity: Identity) -> Measurements:
    def question(worker: Worker) -> _Answer:
        options, facts = worker.call(probe.arithmetic, identity, timeout=PROBE_SECONDS)
        answer: _Answer = {"options": options, "facts": facts, "traits": {}}
        for trait in probe.TRAITS:
            try:
                answer["traits"][trait.__name__] = worker.call(trait, identity, timeout=PROBE_SECONDS)
            except (Error, RuntimeError):
                answer["doubtful"] = True  # The device is still of use, without this trait.
        return answer

    sources = [read_source(probe.SOURCE), read_source(probe.TRAITS_SOURCE), read_source(probe.CORES_SOURCE)]
    answer = _ask(question, identity.library, identity, probe.NEEDED, sources)
    if "failure" in answer:
        return Measurements(f"it cannot run a test kernel ({answer['failure']})")
    return Measurements(None, tuple(answer["options"]), answer["facts"], Traits(**answer["traits"]))


def clash(loaded: Sequence[str], identity: Identity) -> str | None:
    """What goes wrong if the device is used in a process that holds other runtimes already."""
    answer = _ask(
        lambda worker: worker.call(_join, loaded, identity, timeout=PROBE_SECONDS),
        identity.library,
        identity,
        [fingerprint(library) for library in loaded],
    )
    return answer.get("failure")


def _list(library: str) -> _Answer:
    devices = []
    for identity, handle in load(library).items():
        found = describe(handle)
        devices.append((vars(identity), vars(found) | {"features": sorted(found.features)}))
    return {"devices": devices}


def _join(loaded: Sequence[str], identity: Identity) -> _Answer:
    for library in loaded:
        try:
            load(library)
        except Error:
            continue  # It has no device, but it is in the process all the same.
    probe.arithmetic(identity)
    return {}


def _ask(question: Callable[[Worker], _Answer], library: str, *key: object) -> _Answer:
    """The answer, or a "failure". That may be a passing one, so it is kept in proportion to what it cost."""
    key = (fingerprint(library), *key)
    if saved := disk_cache.load(*key):
        answer: _Answer = json.loads(saved)
        if "expires" not in answer or time.time() < answer["expires"]:
            return answer
    started = time.monotonic()
    try:
        with Worker() as worker:
            answer = question(worker)
    except (Error, RuntimeError) as error:
        lines = str(error).splitlines()
        # A compiler's log begins with the cause, and a worker's traceback ends with it.
        answer = {"failure": lines[0] if isinstance(error, Error) else lines[-1]}
    if "failure" in answer or "doubtful" in answer:
        cost = time.monotonic() - started
        answer["expires"] = time.time() + min(_FAILURE_KEPT_TIMES * cost, _FAILURE_KEPT_SECONDS)
    disk_cache.store(json.dumps(answer).encode(), *key)
    return answer
