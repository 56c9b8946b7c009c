import numpy as np
import pytest

from clref.reference.emulator.builtins.printing import MOST_CHARACTERS

# As C99 and OpenCL C prescribe them.
PRINTED = {
    '"100%% %%d"': "100% %d",
    '"%d %i %u", -7, 8, -1': "-7 8 4294967295",
    '"[%5d|%-5d|%05d|%+d|% d]", 42, 42, -42, 42, 42': "[   42|42   |-0042|+42| 42]",
    '"[%.3d|%08.3d|%.0d]", 5, -5, 0': "[005|    -005|]",
    '"%x %X %#x %#X %#x %o %#o", 255, 255, 255, 255, 0, 8, 8': "ff FF 0xff 0XFF 0 10 010",
    '"%hhd %hhu %hd %hx", 200, -1, 40000, -1': "-56 255 -25536 ffff",
    '"%ld %lu %lx", LONG_MIN, ULONG_MAX, 1L << 40': "-9223372036854775808 18446744073709551615 10000000000",
    '"%d %d %u", (char)-3, (uchar)200, (ushort)65535': "-3 200 65535",
    '"%f %.2f %.0f %#.0f %+f", 1.5f, 0.125, 2.5, 3.0, -0.0': "1.500000 0.12 2 3. -0.000000",
    '"%e %.1E", 12345.678, 0.001': "1.234568e+04 1.0E-03",
    '"%g %g %g %G %#g %.0g", 1e5, 1e6, 1e-4, 1e-5, 1.0, 25.0': "100000 1e+06 0.0001 1E-05 1.00000 2e+01",
    '"%a %A %.1a %a", 1.0, -0.75, 1.09375, 0.0': "0x1p+0 -0X1.8P-1 0x1.2p+0 0x0p+0",
    '"[%f|%F|%05f|%-4f]", INFINITY, -INFINITY, INFINITY, NAN': "[inf|-INF|  inf|nan ]",
    '"[%08.2f|%-8.2f]", -1.5, 1.5': "[-0001.50|1.50    ]",
    '"%f", (half)0.5': "0.500000",
    '"[%c|%3c|%s|%.2s|%-4s|%4s]", 65, 66, "text", "text", "a", "a"': "[A|  B|text|te|a   |   a]",
    '"%v4hld", (int4)(1, -2, 3, 4)': "1,-2,3,4",
    '"%#v2hhx %v3hu", (uchar2)(250, 1), (ushort3)(1, 2, 65535)': "0xfa,0x1 1,2,65535",
    '"%5.1v2hlf", (float2)(1, 2)': "  1.0,  2.0",
    '"%v2lf %v2hg", (double2)(0.5), (half2)(3)': "0.500000,0.500000 3,3",
    '"%d", 1, 2': "1",
    '"{0} {x.__class__} \\\\ \\" é"': '{0} {x.__class__} \\ " é',
}


def test_each_specifier_prints_as_in_c(emulate):
    result = emulate(
        "kernel void k() {" + "".join(f'printf({each}); printf("\\n");' for each in PRINTED) + "}"
    )
    assert result.printed.splitlines() == list(PRINTED.values())
    assert result.seen == []


def test_the_items_that_get_there_print_in_their_order(emulate):
    text = """kernel void k(global int *out) { int i = get_global_id(0);
        if (i % 2) out[i] = printf(i < 4 ? "a%d " : "b%d ", i); }"""
    result = emulate(text, 6, 2, out=np.ones(6, np.int32))
    assert (result.printed, result.out.tolist()) == ("a1 a3 b5 ", [1, 0] * 3)


@pytest.mark.parametrize(
    "arguments",
    ['"%d"', '"%f", 1', '"%d", 1.0f', '"%v4hld", 1', '"%n", 1', '"%"', '"%s", 5', '"%99999999d", 1'],
)
def test_a_format_that_does_not_fit_its_arguments_is_a_fault(emulate, arguments):
    result = emulate(
        f"kernel void k(global int *out) {{\n*out = printf({arguments}); }}", out=np.zeros(1, np.int32)
    )
    assert [line for _, line in result.seen] == [2]
    assert (result.printed, result.out[0]) == ("", -1)


def test_the_output_is_bounded(emulate):
    assert len(emulate('kernel void k() { printf("%999d", 1); }', 40_000).printed) == MOST_CHARACTERS
