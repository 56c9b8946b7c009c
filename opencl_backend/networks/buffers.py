"""Give tensors buffers, reusing each as soon as nothing will read it again."""

from collections.abc import Collection, Mapping, Sequence

from clref.layouts.layout import Layout
from clref.opencl_backend.networks.plan import Buffer, Step


def lifetimes(
    steps: Sequence[Step], owners: Mapping[str, str], outputs: Collection[str]
) -> dict[str, tuple[int, int]]:
    """For each owner, the first and the last step that touch any tensor inside it, in order of the first."""
    spans: dict[str, tuple[int, int]] = {}
    touched = [(*step.inputs.values(), step.output) for step in steps]
    for index, names in enumerate([*touched, outputs]):
        for owner in (owners[name] for name in names):
            spans[owner] = (spans[owner][0] if owner in spans else index, index)
    return spans


def assign_buffers(
    permanent: Mapping[str, Layout],
    passing: Mapping[str, Layout],
    spans: Mapping[str, tuple[int, int]],
    prepared: Collection[str],
) -> tuple[tuple[Buffer, ...], dict[str, int]]:
    """The buffers, and each tensor's number among them. `passing` is in the order of `spans`.

    No kernel writes padding, so a `prepared` buffer stays valid while it serves only tensors of one layout.
    """
    buffers = [Buffer(layout.size_bytes, layout) for layout in permanent.values()]
    numbers = {name: number for number, name in enumerate(permanent)}
    busy_until: dict[int, int] = {}
    for name, layout in passing.items():
        (first, last), size = spans[name], layout.size_bytes
        kind = layout if name in prepared else None
        free = [n for n, until in busy_until.items() if until < first and buffers[n].prepared == kind]
        # The tightest fit, or else the buffer that must grow least.
        number = min(
            free,
            key=lambda n: (buffers[n].size_bytes < size, abs(buffers[n].size_bytes - size)),
            default=len(buffers),
        )
        if number == len(buffers):
            buffers.append(Buffer(size, kind))
        buffers[number] = Buffer(max(size, buffers[number].size_bytes), kind)
        numbers[name], busy_until[number] = number, last
    return tuple(buffers), numbers
