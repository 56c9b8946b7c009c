"""Sweeps of the built-in functions for images."""

import itertools

import numpy as np

from tests.reference.emulator.builtins.acting import BLOCKS, EIGHT_LANES, block_widths
from tests.reference.emulator.builtins.sweeping import (
    INTEL,
    RUNTIMES,
    Call,
    Picture,
    Sweep,
    drawn,
    dtype_of,
    mixed,
    vector,
)

COLOURS = {"f": "float", "h": "half", "i": "int", "ui": "uint"}
CHANNELS = {
    "f": {"FLOAT": "float", "HALF_FLOAT": "half", "UNORM_INT8": "uchar", "UNORM_INT16": "ushort"}
    | {"SNORM_INT8": "char", "SNORM_INT16": "short"},
    "h": {"HALF_FLOAT": "half", "UNORM_INT8": "uchar"},
    "i": {"SIGNED_INT8": "char", "SIGNED_INT16": "short", "SIGNED_INT32": "int"},
    "ui": {"UNSIGNED_INT8": "uchar", "UNSIGNED_INT16": "ushort", "UNSIGNED_INT32": "uint"},
}
BORDER = "const sampler_t border = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;\n"


def picture(access, scalar, order, channel_type, shape=(8, 8), kind="image2d_t"):
    texels = mixed(scalar, shape[0] * shape[1] * len(order)).reshape(*shape, -1)
    return Picture(f"{access} {kind}", texels, order, channel_type)


def formats():
    for letter, colour in COLOURS.items():
        kinds = [("RGBA", each) for each in CHANNELS[letter]] + [("R", next(iter(CHANNELS[letter])))]
        if letter == "f":
            kinds.append(("BGRA", "UNORM_INT8"))
        calls, values, setup = [], {"colours": mixed(colour, 256)}, BORDER
        for order, channel_type in kinds:
            name, scalar = f"{order}_{channel_type}".lower(), CHANNELS[letter][channel_type]
            values[name] = picture("read_only", scalar, order, channel_type)
            values[f"to_{name}"] = picture("write_only", scalar, order, channel_type)
            setup += f"write_image{letter}(to_{name}, (int2)(i % 8, i / 8), vload4(i, colours));\n"
            ulps = 1.5 if "NORM" in channel_type else 0
            for place in ("(int2)(i % 8, i / 8)", "border, (int2)(i % 10 - 1, i / 6 - 1)"):
                calls.append(Call(f"read_image{letter}({name}, {place})", colour, 4, ulps))
            calls += [Call(f"get_image_channel_{each}({name})", "int") for each in ("order", "data_type")]
        yield Sweep(f"image{letter}", calls, values, setup, runtimes=INTEL if letter == "h" else RUNTIMES)


def samplers():
    """The texels are whole and the coordinates are eighths of a texel, so that no filter has to round."""
    random = np.random.default_rng(0)
    values = {
        name: Picture(f"read_only {kind}", random.integers(-99, 99, shape).astype("f4"), "RGBA", "FLOAT")
        for name, kind, shape in (("plane", "image2d_t", (4, 8, 4)), ("line", "image1d_t", (1, 8, 4)))
    }
    values["places"] = (random.integers(-130, 130, 1024) / 8).astype(np.float32)
    calls, setup = [], "const float2 at = vload2(i, places), scaled = at / (float2)(8, 4);\n"
    modes = [("TRUE", each) for each in ("REPEAT", "MIRRORED_REPEAT")]
    modes += itertools.product(("TRUE", "FALSE"), ("CLAMP", "CLAMP_TO_EDGE"))
    for (normalised, addressing), filtering in itertools.product(modes, ("NEAREST", "LINEAR")):
        name, at = (
            f"{normalised}_{addressing}_{filtering}".lower(),
            "scaled" if normalised == "TRUE" else "at",
        )
        setup += f"const sampler_t {name} = "
        setup += f"CLK_NORMALIZED_COORDS_{normalised} | CLK_ADDRESS_{addressing} | CLK_FILTER_{filtering};\n"
        # Adding 0 hides the sign of a zero, which depends on how a filter is written.
        calls += [Call(f"read_imagef(plane, {name}, {at}) + 0.0f", "float", 4)]
        calls += [Call(f"read_imagef(line, {name}, {at}.x) + 0.0f", "float", 4)]
    calls += [Call("read_imagef(plane, false_clamp_to_edge_nearest, convert_int2(at))", "float", 4)]
    calls += [Call(f"get_image_{each}", "int") for each in ("width(plane)", "height(plane)", "width(line)")]
    yield Sweep("samplers", [*calls, Call("get_image_dim(plane)", "int", 2)], values, setup, size=(512,))


def lines():
    values, calls, setup = {}, [], ""
    for kind in ("image1d", "image1d_buffer"):
        for name, access in ((kind, "read_only"), (f"to_{kind}", "write_only")):
            values[name] = picture(access, "uint", "RGBA", "UNSIGNED_INT32", (1, 64), f"{kind}_t")
        setup += f"write_imageui(to_{kind}, 63 - i, (uint4)(i, 1, 2, -i));\n"
        calls += [Call(f"read_imageui({kind}, i ^ 5)", "uint", 4), Call(f"get_image_width({kind})", "int")]
    values["both"] = picture("read_write", "int", "RGBA", "SIGNED_INT32")
    setup += "write_imagei(both, (int2)(i % 8, i / 8), ~read_imagei(both, (int2)(i % 8, i / 8)));"
    yield Sweep("1-D and read-write images", calls, values, setup)


def blocks():
    for suffix, scalar in BLOCKS.items():
        texels = drawn("uint", 20 * 144).reshape(144, 20, 1)
        calls, values, setup = [], {"in": Picture("read_only image2d_t", texels, "R", "UNSIGNED_INT32")}, ""
        values["data"] = drawn(scalar, 1024)
        for width in block_widths(suffix):
            name, step = f"{suffix}{vector('', width)}", dtype_of(scalar).itemsize
            corner = f"(int2)(i / 8 % 2 * {max(step, 4)}, i / 8 * {width})"
            calls.append(Call(f"intel_sub_group_block_read{name}(in, {corner})", scalar, width))
            values[f"by{name}_"] = Picture("write_only image2d_t", texels, "R", "UNSIGNED_INT32")
            data = f"((global {vector(scalar, width)} *)data)[i]"
            setup += f"intel_sub_group_block_write{name}(by{name}_, {corner}, {data});\n"
        yield Sweep(
            f"image blocks{suffix}", calls, values, setup, local=(16,), head=EIGHT_LANES, runtimes=INTEL
        )


IMAGING = [sweep for make in (formats, samplers, lines, blocks) for sweep in make()]
