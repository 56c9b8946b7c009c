"""A compiled module as routines, with a number for each of its objects."""

import functools
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import SourceLine
from clref.reference.emulator.frontend.ir import Address, Module
from clref.reference.emulator.memory import MOST_OBJECTS, Extent, pointer_to
from clref.reference.emulator.routine import Routine

FIRST_OWN_NUMBER = 1024
"""The numbers below are for the arguments. 0 is for none, so that a null pointer has no object."""


class Template(NamedTuple):
    extent: Extent
    initial: Array | None


class Translation:
    """It grows as kernels are asked for, so a function that nobody calls may lack what it likes."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.routines: dict[str, Routine] = {}
        self.templates: dict[int, Template] = {}
        self.store_lines: set[SourceLine] = set()
        """The lines that may write to a buffer."""
        self.has_fusable = self.uses_sub_groups = False
        self._addresses: dict[str, int] = {}

    def add_object(self, extent: Extent, initial: Array | None = None) -> int:
        number = FIRST_OWN_NUMBER + len(self.templates)
        if number >= MOST_OBJECTS:
            raise EmulatorLimit(f"the kernel has more than {len(self.templates):,} arrays and structs")
        self.templates[number] = Template(extent, initial)
        return number

    def address(self, address: Address) -> int:
        if address.variable not in self._addresses:
            if address.variable not in self.module.variables:
                raise EmulatorLimit(
                    f"the kernel takes the address of {address.variable}, which is no variable"
                )
            variable = self.module.variables[address.variable]
            initial = None if variable.initial is None else variable.initial.copy()
            extent = Extent(variable.name, variable.space, variable.size_bytes, variable.at)
            self._addresses[address.variable] = pointer_to(self.add_object(extent, initial))
            for offset, target in variable.pointers.items():
                assert initial is not None
                initial[offset : offset + 8] = np.array([self.address(target)], np.int64).view(np.uint8)
        return self._addresses[address.variable] + address.offset_bytes


@functools.lru_cache(64)
def translation_of(module: Module) -> Translation:
    return Translation(module)
