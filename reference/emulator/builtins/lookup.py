"""The families of built-in functions."""

from clref.reference.emulator.builtins import (
    async_copies,
    atomics,
    barriers,
    block_access,
    collectives,
    conversions,
    exact_maths,
    images,
    inexact_maths,
    integers,
    intrinsics,
    lane_shuffles,
    printing,
    products,
    relations,
    vector_access,
    work_items,
)
from clref.reference.emulator.builtins.signature import Family, Signature
from clref.reference.emulator.operations import Operation

_COMPUTING: tuple[Family, ...] = (
    conversions.find,
    exact_maths.find,
    inexact_maths.find,
    integers.find,
    products.find,
    relations.find,
)
"""Those whose results depend on their arguments alone."""

_ACTING: tuple[Family, ...] = (
    async_copies.find,
    atomics.find,
    barriers.find,
    block_access.find,
    collectives.find,
    images.find,
    intrinsics.find,
    lane_shuffles.find,
    printing.find,
    vector_access.find,
    work_items.find,
)
"""Those that use memory, or know of other work-items."""

_UNMANGLED = ("llvm.", "printf", "__to_", "__translate_sampler_initializer")


def find_builtin(signature: Signature) -> Operation | None:
    is_mangled = len(signature.parameters) == len(signature.operands)
    if not (is_mangled or signature.name.startswith(_UNMANGLED)):
        # The program declares a function of its own, and does not define it.
        return None
    return next(filter(None, (family(signature) for family in (*_ACTING, *_COMPUTING))), None)
