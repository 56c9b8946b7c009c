"""Where a run stands, and the faults that it has seen."""

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard, Observation, Remark, SourceLine
from clref.reference.emulator.grid import Chunk
from clref.reference.emulator.items import Items

NOWHERE = SourceLine("(unknown)", 0)


class Watch:
    chunk: Chunk
    everyone: Items
    items: Items
    """Those that are running. Every value has their columns, and no others."""

    def __init__(self) -> None:
        self.at = NOWHERE
        self.calls: list[Remark] = []
        self.observations: dict[tuple[Hazard, SourceLine], Observation] = {}

    def enter(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.items = self.everyone = Items(np.arange(chunk.count))

    def has_seen(self, hazard: Hazard) -> bool:
        """Whether this line is already known for it. Only the first time is reported."""
        return (hazard, self.at) in self.observations

    def observe(
        self, hazard: Hazard, column: int, what: str, *others: Remark, is_stray: bool = False
    ) -> None:
        """The item in this column of the running ones commits a fault. `what` follows "work-item (0, 1)"."""
        if not self.has_seen(hazard):
            remarks = (Remark(self.at, what), *others, *reversed(self.calls))
            self.observations[hazard, self.at] = Observation(
                hazard, remarks, self.global_id(column), is_stray
            )

    def global_id(self, column: int) -> tuple[int, ...]:
        return tuple(self.chunk.global_id[: self.chunk.grid.dimensions, self.items.index[column]].tolist())


def first_of(faulty: Array) -> tuple[int, ...]:
    """The index of a true element in the first column that has one. Its last entry is the column."""
    return tuple(np.argwhere(faulty.T)[0][::-1].tolist())
