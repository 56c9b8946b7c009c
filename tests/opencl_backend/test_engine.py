import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clref import Error, Layout, OpenCL, Reference, pack, strategies
from clref.layouts.errors import InputError
from clref.opencl_backend.build import kernel_macros as macros
from clref.opencl_backend.engine import DeviceTensor

RANDOM = np.random.default_rng(0)
SOURCE, WEIGHTS = RANDOM.standard_normal((2, 2, 3, 6, 6), np.float32)


@settings(max_examples=60)
@given(st.data())
def test_a_fresh_tensor_has_the_bytes_of_pack(data):
    layout = data.draw(strategies.layouts())
    array = data.draw(strategies.arrays(layout))
    tensor = OpenCL(specialised=False).tensor(array, layout)
    assert np.array_equal(tensor.raw(), pack(array, layout))
    assert tensor.numpy().tobytes() == array.tobytes()


def test_a_chain_stays_on_the_device_and_matches_the_reference():
    def chain(engine):
        tensor = engine.tensor(SOURCE, "f32:b_fs_yx_fsv16:2x3x6x6:y=1")
        tensor = engine.convolution(tensor, WEIGHTS, [1, -1], input_offset=-2, activation="relu")
        return engine.reorder(engine.lrn(tensor, size=3), output="f16:byxf:2x2x5x5:x=1,fill=7")

    result = chain(OpenCL())
    assert isinstance(result, DeviceTensor)
    assert np.array_equal(result.raw(), chain(Reference()).raw())


def test_weights_are_reordered_once_and_again_after_a_write():
    engine = OpenCL(force="convolution_bfyx_padded")
    weights = engine.tensor(WEIGHTS, "f32:oiyx:2x3x6x6")
    first = engine.convolution(SOURCE, weights).numpy()
    (copy,) = weights.memory.reordered.values()
    engine.convolution(SOURCE, weights)
    assert list(weights.memory.reordered.values()) == [copy]
    engine.reorder(WEIGHTS * 2, output=weights)
    assert np.array_equal(engine.convolution(SOURCE, weights).numpy(), first * 2)


@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_image_formats_are_real_images(dtype):
    engine, layout = OpenCL(), Layout(dtype, "image_2d_weights_c4_fyx_b", (2, 3, 6, 6))
    tensor = engine.tensor(WEIGHTS.astype(layout.dtype.numpy), layout)
    image, cl = tensor.memory.image, engine.device.cl
    assert (image.type, image.width, image.height) == (cl.mem_object_type.IMAGE2D, 27, 2)
    pixels = np.empty((2, 27, 4), layout.dtype.numpy)
    cl.enqueue_copy(engine.device.queue, pixels, image, origin=(0, 0), region=(27, 2))
    assert np.array_equal(pixels.ravel(), WEIGHTS.astype(layout.dtype.numpy).ravel())


def test_indices_widen_when_a_buffer_or_a_parameter_needs_it():
    small, large = Layout.parse("i8:bfyx:1x1x1x9"), Layout.parse("bin:bfyx:2x1x32768x32768")
    assert macros.index_bits({"A": small, "B": None}, {"N": 5}) == 32
    assert (
        macros.index_bits({"A": small, "B": large}, {})
        == macros.index_bits({"A": small}, {"N": (2**31,)})
        == 64
    )


def test_an_offset_past_32_bits():
    # Packed bits reach such offsets within half a gigabyte.
    layout = Layout.parse("bin:bfyx:1x1x2x3:y=65536+0,x=65533+0")
    words = OpenCL(specialised=False).tensor(np.ones(layout.shape), layout).raw().view(np.uint32)
    assert np.flatnonzero(words).tolist() == [layout.offset(y=y) // 32 for y in (0, 1)]
    assert layout.offset() > 2**32


def test_refusals_come_before_any_allocation():
    engine = OpenCL()
    with pytest.raises(Error, match="holds at most"):
        engine.broadcast(SOURCE, broadcast_sizes=(20_000, 30_000, 600, 600))
    with pytest.raises(Error, match="exceeds the device's"):
        engine.tensor(np.zeros((1, 1, 1, 600_000), "f2"), "f16:image_2d_weights_c1_b_fyx:1x1x1x600000")
    tensor = engine.tensor(SOURCE, "f32:bfyx:2x3x6x6")
    with pytest.raises(Error, match="also an input"):
        engine.lrn(tensor, size=3, output=tensor)
    with pytest.raises(Error, match="is not on"):
        engine.lrn(Reference().tensor(SOURCE, tensor.layout), size=3)


def test_a_forced_reorder_has_no_part_in_uploads_and_downloads():
    engine, signs = OpenCL(force="reorder_tiled"), np.int8([1, -1, -1, 1]).reshape(1, 4, 1, 1)
    tensor = engine.tensor(signs, "bin:b_fs_yx_32fp:1x4x1x1")
    assert np.array_equal(tensor.numpy(), signs)
    with pytest.raises(InputError, match="the forced kernel reorder_tiled does not fit"):
        engine.reorder(tensor, output="f32:bfyx:1x4x1x1")
