"""The descriptor of every op, by the name that it has in every layer."""

from clref.layouts.errors import unknown
from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.fully_connected import FullyConnected
from clref.layouts.ops.lrn import Lrn
from clref.layouts.ops.reorder import Reorder
from clref.layouts.ops.winograd import Winograd
from clref.layouts.problem import Op

OPS: dict[str, type[Op]] = {
    op.name: op for op in (Reorder, Winograd, FullyConnected, Broadcast, Lrn, Convolution, BinaryConvolution)
}


def find_op(name: str) -> type[Op]:
    if not isinstance(name, str) or name not in OPS:
        raise unknown("op", name, OPS)
    return OPS[name]
