"""The table of types for kernels. A type's code is its row in bit fields, so a kernel needs no look-up."""

from clref.layouts.cldnn.macros import Macros
from clref.layouts.dtypes import DTYPES, PLAIN, DataType, Encoding

_WIDTHS = {
    "SIZE_BITS_OF": 7,
    "ENCODING_OF": 2,
    "FRACTION_BITS_OF": 6,
    "HAS_INFINITY": 1,
    "IS_COMPUTED_WITH": 1,
}
_SHIFTS = {name: sum(list(_WIDTHS.values())[:place]) for place, name in enumerate(_WIDTHS)}


def _code(dtype: DataType) -> int:
    fields = {
        "SIZE_BITS_OF": dtype.size_bits,
        "ENCODING_OF": dtype.encoding,
        "FRACTION_BITS_OF": dtype.precision - 1 if dtype.is_float else 0,
        "HAS_INFINITY": dtype.has_infinity,
        "IS_COMPUTED_WITH": dtype in PLAIN or dtype.is_sign,
    }
    return sum(int(value) << _SHIFTS[name] for name, value in fields.items())


TYPE_CODES = {dtype: _code(dtype) for dtype in DTYPES.values()}
TYPE_MACROS: Macros = {
    **{f"TYPE_{dtype.name.upper()}": code for dtype, code in TYPE_CODES.items()},
    **{f"ENCODING_{encoding.name}": encoding.value for encoding in Encoding},
    **{f"{name}(type)": f"((type) >> {_SHIFTS[name]} & {2**width - 1})" for name, width in _WIDTHS.items()},
}
