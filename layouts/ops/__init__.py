"""The descriptor of every op, by the name that it has in every layer."""

from clref.layouts.errors import unknown
from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.deconvolution import Deconvolution
from clref.layouts.ops.elementwise import Activation, Eltwise, Quantize, Scale
from clref.layouts.ops.fully_connected import FullyConnected
from clref.layouts.ops.gemm import Gemm
from clref.layouts.ops.lrn import Lrn
from clref.layouts.ops.pooling import Pooling
from clref.layouts.ops.reductions import Mvn, Reduce, Softmax
from clref.layouts.ops.remapping import Border, Concatenation, Crop, Gather, Permute, Reshape, Tile
from clref.layouts.ops.reorder import Reorder
from clref.layouts.ops.winograd import Winograd
from clref.layouts.problem import Op

OPS: dict[str, type[Op]] = {
    op.name: op
    for op in (
        *(Reorder, Winograd, FullyConnected, Broadcast, Lrn, Convolution, BinaryConvolution),
        *(Activation, Eltwise, Scale, Quantize),
        *(Concatenation, Crop, Permute, Reshape, Border, Tile, Gather),
        *(Reduce, Softmax, Mvn, Pooling, Deconvolution, Gemm),
    )
}


def find_op(name: str) -> type[Op]:
    if not isinstance(name, str) or name not in OPS:
        raise unknown("op", name, OPS)
    return OPS[name]
