"""What no runtime can judge: the order of atomics, and the uses that OpenCL leaves undefined."""

import numpy as np
import pytest

from clref.layouts.errors import EmulatorLimit, LaunchError
from clref.layouts.launch.binding import ImageFormat
from clref.layouts.launch.observation import Hazard
from clref.reference.emulator.settings import HostBuffer
from tests.reference.emulator.programs import Batch

HEAD = (
    "__attribute__((intel_reqd_sub_group_size(8))) kernel void k(global uint *data, global uint *out,"
    " read_only image2d_t picture, write_only image2d_t target) {"
    " const int i = get_global_id(0), lane = get_sub_group_local_id(); local uint tile[16]; event_t event;\n"
)
TEXELS = np.arange(1, 17, dtype=np.uint32)


def run(body, size=32, local=16, channel_type="UNSIGNED_INT32", batch=None, **keys):
    """Two groups of 16 items run the body, which starts on line 2. The images have 8 by 2 texels."""
    image = HostBuffer(TEXELS.view(np.uint8), image=ImageFormat(8, 2, "R", channel_type))
    values = {"data": np.arange(64, dtype=np.uint32), "out": np.zeros(64, np.uint32)}
    values |= {"picture": image, "target": image} | keys
    return (batch or Batch(HEAD, [body])).emulate(body, size, local, options="-cl-std=CL2.0", **values)


def sampled(flags, place):
    return f"const sampler_t sampler = {flags}; out[i] = read_imageui(picture, sampler, {place}).x;"


COPY = "event = async_work_group_copy(tile, data, 16, 0);"
WAIT = "wait_group_events(1, &event);"
# Each is a hazard, a body, the part of it that is at fault, and what makes it sound in that place.
FAULTS = [
    (Hazard.UNINITIALISED, "out[i] = sub_group_shuffle(i, @);", "8", "7"),
    (Hazard.UNINITIALISED, "uint v = sub_group_shuffle_down(i, 1); if (@) out[i] = v;", "1", "lane < 7"),
    (Hazard.UNINITIALISED, "if (lane < 4) out[i] = sub_group_shuffle_xor(i, @);", "4", "3"),
    (Hazard.UNINITIALISED, "out[i] = intel_sub_group_shuffle_down(i, i, @);", "9", "8"),
    (Hazard.UNINITIALISED, "out[i] = work_group_broadcast(i, @);", "16", "15"),
    (Hazard.UNINITIALISED, "int v; if (lane < @) v = 1; out[i] = sub_group_scan_exclusive_add(v);", "6", "7"),
    (Hazard.UNINITIALISED, "out[i] = mul24(i << @, 3);", "19", "18"),
    (Hazard.UNINITIALISED, "out[i] = convert_uchar@(i * 100.0f);", "", "_sat"),
    (Hazard.UNINITIALISED, "int v; out[i] = select(1, v, @);", "i", "0"),
    (Hazard.UNINITIALISED, "int v; out[i] = bitselect(1, v, @);", "i", "0"),
    (Hazard.UNINITIALISED, "int2 v; v.x = i; out[i] = shuffle(v, (uint2)(@)).x;", "1", "2"),
    (Hazard.OTHER, "out[i] = sub_group_broadcast(i, @);", "lane", "i / 8"),
    (Hazard.DIVERGENT_BARRIER, "if (i < @) out[i] = sub_group_reduce_add(i);", "12", "8"),
    (Hazard.DIVERGENT_BARRIER, "if (i < @) out[i] = work_group_any(i);", "8", "16"),
    (Hazard.MISALIGNED, "intel_sub_group_block_write(out + i / 8 * 8 + @, i);", "1", "4"),
    (Hazard.MISALIGNED, "out[i] = intel_sub_group_block_read_us((global ushort *)data + @);", "1", "2"),
    (Hazard.MISALIGNED, "out[i] = vloada_half4(0, (global half *)data + @).x;", "2", "4"),
    (Hazard.MISALIGNED, "out[i] = vload4(0, (global uint *)((global char *)data + @)).x;", "2", "4"),
    (Hazard.MISALIGNED, "atomic_inc((global uint *)((global char *)out + @));", "2", "4"),
    (Hazard.READ_OUT_OF_BOUNDS, "out[i] = intel_sub_group_block_read2(data + @).x;", "49", "48"),
    (Hazard.READ_OUT_OF_BOUNDS, "out[i] = vload3(@, data).x;", "21", "20"),
    (Hazard.WRITE_OUT_OF_BOUNDS, "if (!i) vstore_half3((float3)1, @, (global half *)out);", "42", "41"),
    (Hazard.WRITE_OUT_OF_BOUNDS, "if (!i) fract(1.5f, (global float *)out + @);", "64", "63"),
    (Hazard.OTHER, "out[i] = intel_sub_group_block_read(data + @);", "lane", "i / 8"),
    (Hazard.OTHER, f"{COPY} @", "", WAIT),
    (Hazard.OTHER, f"event = async_work_group_copy(tile, data + @, 16, 0); {WAIT}", "lane", "i / 16"),
    (Hazard.WRITE_OUT_OF_BOUNDS, f"event = async_work_group_copy(tile, data, @, 0); {WAIT}", "17", "16"),
    (
        Hazard.READ_OUT_OF_BOUNDS,
        f"event = async_work_group_strided_copy(tile, data, 16, @, 0); {WAIT}",
        "5",
        "4",
    ),
    (Hazard.RACE, f"tile[i % 16] = 1; @ {COPY} {WAIT}", "", "barrier(CLK_LOCAL_MEM_FENCE);"),
    (Hazard.READ_OUT_OF_BOUNDS, "out[i] = read_imageui(picture, (int2)(lane + @, 1)).x;", "1", "0"),
    (Hazard.READ_OUT_OF_BOUNDS, sampled("CLK_ADDRESS_@", "(int2)(0, 2)"), "NONE", "CLAMP"),
    (Hazard.WRITE_OUT_OF_BOUNDS, "if (i < @) write_imageui(target, (int2)(i, 0), 1);", "9", "8"),
    (Hazard.OTHER, "if (!i) write_image@(target, (int2)0, 1);", "f", "ui"),
    (Hazard.UNINITIALISED, "out[i] = read_image@(picture, (int2)0).x;", "i", "ui"),
    (Hazard.UNINITIALISED, sampled("CLK_ADDRESS_CLAMP | CLK_FILTER_@", "(float2)1"), "LINEAR", "NEAREST"),
    (
        Hazard.UNINITIALISED,
        sampled("CLK_ADDRESS_REPEAT | CLK_NORMALIZED_COORDS_@", "(float2)0"),
        "FALSE",
        "TRUE",
    ),
    (Hazard.MISALIGNED, "if (i < 8) intel_sub_group_block_write_us(target, (int2)(@, 0), 1);", "2", "4"),
]
BATCH = Batch(HEAD, [body.replace("@", part) for _, body, *parts in FAULTS for part in parts])


@pytest.mark.parametrize(("hazard", "body", "faulty", "sound"), FAULTS, ids=[each[1] for each in FAULTS])
def test_a_misuse_is_seen_and_its_near_miss_is_not(hazard, body, faulty, sound):
    assert (str(hazard), 2) in run(body.replace("@", faulty), batch=BATCH).seen
    assert run(body.replace("@", sound), batch=BATCH).seen == []


def test_an_async_copy_arrives_only_with_the_wait():
    assert run(f"{COPY} out[i] = tile[i % 16]; {WAIT}").seen
    assert run(f"{COPY} {WAIT} out[i] = tile[i % 16];").out[:32].tolist() == [*range(16)] * 2


def test_a_block_access_in_a_partial_sub_group_is_a_fault():
    assert run("out[i] = intel_sub_group_block_read(data);", 28).seen == [(str(Hazard.OTHER), 2)]


def test_atomics_on_one_place_take_effect_in_the_order_of_the_items():
    result = run("out[i] = atomic_add(data + i % 2, i); out[32 + i] = atomic_xchg(data + 9, i);")
    sums = [i % 2 + sum(range(i % 2, i, 2)) for i in range(32)]
    assert (result.seen, result.out.tolist()) == ([], [*sums, 9, *range(31)])
    assert result.data[[0, 1, 9]].tolist() == [240, 257, 31]


def test_a_loop_of_compare_and_exchange_loses_no_update():
    body = """volatile global uint *sum = out; uint seen = atomic_or(sum, 0), old;
        do { old = seen; seen = atomic_cmpxchg(sum, old, as_uint(as_float(old) + i)); }
        while (seen != old);"""
    result = run(body)
    assert (result.seen, result.out.view(np.float32)[0]) == ([], sum(range(32)))


def test_each_group_has_its_own_local_atomics():
    result = run("if (i % 16 == 0) *tile = 5; barrier(CLK_LOCAL_MEM_FENCE); out[i] = atomic_inc(tile);")
    assert (result.seen, result.out[:32].tolist()) == ([], [*range(5, 21)] * 2)


def test_a_block_read_beyond_an_image_gives_its_edge_and_a_write_there_is_dropped():
    body = """const uint2 rows = intel_sub_group_block_read2(picture, (int2)(16, 1));
        out[i] = rows.x + rows.y;
        intel_sub_group_block_write2(target, (int2)(-8, 1), (uint2)(100 + i));"""
    result = run(body, 8, 8)
    assert (result.seen, result.out[:8].tolist()) == ([], [26, 28, 30, 32, 32, 32, 32, 32])
    assert result.after["target"].view(np.uint32).tolist() == [*range(1, 9), *range(102, 108), 15, 16]


def test_sub_groups_follow_the_linear_local_id():
    """Intel's CPU runtime forms them along x alone, but kernels for GPUs count on this."""
    result = run(
        "out[get_local_linear_id()] = 100 * get_sub_group_id() + sub_group_reduce_add(lane);",
        (2, 3, 2),
        (2, 3, 2),
    )
    assert result.out[:12].tolist() == [28] * 8 + [106] * 4


def test_a_dimension_that_does_not_exist_has_one_item():
    body = """uint4 got = (uint4)(get_global_id(3), get_global_size(3),
            get_local_size(-1), get_num_groups(7));
        vstore4(got, 0, out);"""
    assert run(body).out[:4].tolist() == [0, 1, 1, 1]


def test_a_pointer_converts_only_to_its_own_address_space():
    body = """uint *p = lane % 2 ? (uint *)tile : (uint *)data;
        out[i] = !!to_local(p) + 2 * !!to_global(p) + 4 * !!to_private(p);"""
    assert run(body).out[:4].tolist() == [2, 1, 2, 1]


@pytest.mark.parametrize(
    ("order", "colour"),
    [
        ("A", "0001"),
        ("RG", "1209"),
        ("RA", "1002"),
        ("ARGB", "2341"),
        ("ABGR", "4321"),
        ("INTENSITY", "1111"),
        ("LUMINANCE", "1119"),
    ],
)
def test_channel_orders(order, colour):
    """A 9 stands for the 1.0 of a missing alpha."""
    picture = HostBuffer(
        (np.float32([1, 2, 3, 4]) / 9).view(np.uint8), image=ImageFormat(1, 1, order, "FLOAT")
    )
    result = run(
        "if (!i) vstore4(convert_uint4_rte(9 * read_imagef(picture, (int2)0)), 0, out);", picture=picture
    )
    assert "".join(map(str, result.out[:4])) == colour


def test_an_image_of_a_format_that_the_emulator_lacks_is_a_limit():
    with pytest.raises(EmulatorLimit, match="CL_R and CL_UNORM_INT_101010"):
        run("read_imagef(picture, (int2)0);", channel_type="UNORM_INT_101010")


def test_a_buffer_is_no_image():
    with pytest.raises(LaunchError, match="uses picture as an image"):
        run("read_imagef(picture, (int2)0);", picture=TEXELS)
