"""An AlexNet-shaped network with seeded weights, compared between the engines layer by layer.

python examples/alexnet.py            # 227x227, 61 million weights
python examples/alexnet.py --small    # the same layers at 67x67, with an eighth of the features
"""

import argparse
import math
import sys
import time

import numpy as np

from clref.networks import Network, PlannedNetwork, compare_network

FORMATS = ("bfyx", "b_fs_yx_fsv16")


def alexnet(format: str, size: int = 227, thinning: int = 1) -> Network:
    network, random = Network(), np.random.default_rng(2012)

    def weighted(op, name, source, outputs, window, **params):
        shape = (outputs // thinning, source.layout.shape[1] // params.get("groups", 1), *window)
        # This scale keeps values of one size from layer to layer, so that the softmax does not saturate.
        weights = random.standard_normal(shape, np.float32) * np.float32(
            math.sqrt(1.5 / math.prod(shape[1:]))
        )
        bias = random.standard_normal(shape[0], np.float32) * np.float32(0.1)
        return op(source, weights, bias, name=name, format=format, **params)

    def convolution(name, source, outputs, window, **params):
        return weighted(
            network.convolution, name, source, outputs, (window,) * 2, activation="relu", **params
        )

    def dense(name, source, outputs, **params):
        return weighted(network.fully_connected, name, source, outputs, source.layout.shape[2:], **params)

    x = network.input("image", f"f32:{format}:1x3x{size}x{size}")
    x = convolution("conv1", x, 96, 11, stride=4)
    x = network.lrn(x, size=5, name="norm1")
    x = network.pooling(x, size=3, stride=2, name="pool1")
    x = convolution("conv2", x, 256, 5, input_offset=-2, groups=2)
    x = network.lrn(x, size=5, name="norm2")
    x = network.pooling(x, size=3, stride=2, name="pool2")
    x = convolution("conv3", x, 384, 3, input_offset=-1)
    x = convolution("conv4", x, 384, 3, input_offset=-1, groups=2)
    x = convolution("conv5", x, 256, 3, input_offset=-1, groups=2)
    x = network.pooling(x, size=3, stride=2, name="pool5")
    x = dense("fc6", x, 4096, activation="relu")
    x = dense("fc7", x, 4096, activation="relu")
    x = dense("fc8", x, 1000)
    network.softmax(x, name="probabilities")
    return network


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true", help="67x67, with an eighth of the features")
    parser.add_argument("--device", help="an index, or part of a name")
    parser.add_argument("--plan", action="store_true", help="print each plan")
    options = parser.parse_args()
    size, thinning = (67, 8) if options.small else (227, 1)
    inputs = {"image": np.random.default_rng(0).standard_normal((1, 3, size, size), np.float32)}
    for format in FORMATS:
        network, started = alexnet(format, size, thinning), time.perf_counter()
        report = compare_network(network, inputs, device=options.device)
        print(f"{format}: {report}")
        if not report.passed:
            return 1
        comparing = time.perf_counter() - started

        planned = PlannedNetwork(network, options.device)
        if options.plan:
            print(planned.plan)
        planned.run(inputs)["probabilities"].numpy()
        started = time.perf_counter()
        probabilities = planned.run(inputs)["probabilities"].numpy()
        running = time.perf_counter() - started
        print(f"  class {probabilities.argmax()} with probability {probabilities.max():.9g}")
        print(f"  {comparing:.1f} s to compare; {running * 1000:.0f} ms for one run on the device")
    return 0


if __name__ == "__main__":
    sys.exit(main())
