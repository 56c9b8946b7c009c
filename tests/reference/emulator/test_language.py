"""OpenCL C itself: control flow, types, pointers and calls, against values worked out in Python."""

import numpy as np
import pytest

from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.program import Argument
from clref.reference.emulator.running import trace
from clref.reference.emulator.settings import Settings
from tests.reference.emulator.programs import Batch

PRELUDE = """
typedef struct { char c; int n[2]; float4 v; } record;
typedef union { float f; uint u; uchar b[4]; } pun;
constant int TABLE[2][3] = {{1, 2, 3}, {4, 5, 6}};
record changed(record r, int by) { r.n[1] += by; return r; }
int first_factor(int n) { for (int d = 2; d < n; d++) if (n % d == 0) return d; return n; }
void twice(int *p) { *p *= 2; }
"""


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


CASES = {
    "a loop of its own length": (
        "int n = i + 1; for (; n != 1; r++) n = n & 1 ? 3 * n + 1 : n / 2;",
        lambda i: collatz(i + 1),
    ),
    "break and continue": (
        "for (int j = 0; j < 20; j++) { if (j % 3 == i % 3) continue; if (j > i) break; r += j; }",
        lambda i: sum(j for j in range(min(i + 1, 20)) if j % 3 != i % 3),
    ),
    "nested loops": (
        "for (int a = 0; a < i % 5; a++) for (int b = a; b < i % 7; b++) r += b;",
        lambda i: sum(sum(range(a, i % 7)) for a in range(i % 5)),
    ),
    "do": ("do r += 3; while (r < i);", lambda i: max(3, -(-i // 3) * 3)),
    "switch": (
        "switch (i % 5) { case 0: r = 1; case 1: r += 10; break; case 3: r = 7; break; default: r = -1; }",
        lambda i: (11, 10, -1, 7, -1)[i % 5],
    ),
    "goto": (
        "again: r += 2; if (r > 30) goto done; if (r < i) goto again; r = -r; done:;",
        lambda i: 32 if i > 30 else -max(2, i + i % 2),
    ),
    "short circuits": (
        "r = 5 + (i > 3 && 12 / (i - 3) > 1 || i == 1);",
        lambda i: 5 + (3 < i < 10 or i == 1),
    ),
    "an early return": ("r = first_factor(i);", lambda i: next((d for d in range(2, i) if i % d == 0), i)),
    "signed division": (
        "r = (i - 20) / 3 * 100 + (i - 20) % -7;",
        lambda i: int((i - 20) / 3) * 100 + int(np.fmod(i - 20, 7)),
    ),
    "unsigned": (
        "uint u = i - 5; r = (u >> 28) + u / 0x40000000u + (u > 9);",
        lambda i: 19 if i < 5 else i > 14,
    ),
    "narrow types": (
        "char c = i * 9; uchar u = c; bool b = u; r = c + u + b;",
        lambda i: (i * 9 + 128) % 256 - 128 + i * 9 % 256 + (i > 0),
    ),
    "shifts wrap": ("r = 1 << i;", lambda i: -(2**31) if i == 31 else 1 << i % 32),
    "a struct by value": (
        "record a = {1, {2, i}}, b = changed(a, 7); r = a.n[1] * 100 + b.n[1] + b.c;",
        lambda i: 101 * i + 8,
    ),
    "a union": ("pun p; p.f = 1; p.b[0] = i; r = p.u - 0x3f800000;", lambda i: i),
    "a constant table": ("r = TABLE[i & 1][i % 3];", lambda i: 1 + 3 * (i & 1) + i % 3),
    "pointers": (
        "int a = 1, b = 2, *p = i & 1 ? &a : &b; twice(p); r = 10 * a + b;",
        lambda i: 22 if i & 1 else 14,
    ),
    "a private array": (
        "int a[4] = {0}; for (int j = 0; j < i; j++) a[j & 3] += j; r = a[1];",
        lambda i: sum(range(1, i, 4)),
    ),
    "swizzles": (
        "int4 v = (int4)(i, 1, 2, 3); v.zx = v.xw; v[i & 1] += 10; r = v.lo.x * 1000 + v.y * 50 + v.hi.x;",
        lambda i: i + (3550 if i & 1 else 13050),
    ),
    "vector comparisons": (
        "int3 m = (float3)(i, NAN, 1) < 5; r = m.x * 4 + m.y * 2 + m.z;",
        lambda i: -5 if i < 5 else -1,
    ),
    "reinterpreting": ("r = as_short2(as_uchar4(i + 0x01020300).wzyx).y;", lambda i: 256 * i + 3),
    "half": ("half h = 2048; h += i; r = h;", lambda i: int(np.float16(2048 + i))),
    "double": ("r = (1e15 + i) - 1e15 - 0.5;", lambda i: max(i - 1, 0)),
}
OPENING, STORE = "kernel void k(global int *out) { int i = get_global_id(0), r = 0;", "out[i] = r;"
BATCH = Batch(OPENING, [body + STORE for body, _ in CASES.values()], PRELUDE)


@pytest.mark.parametrize("name", CASES)
def test_each_item_gets_its_own_result(name):
    body, expected = CASES[name]
    result = BATCH.emulate(body + STORE, 40, out=np.zeros(40, np.int32))
    assert (result.out.tolist(), result.seen) == (list(map(expected, range(40))), [])


def test_arguments_of_every_kind(emulate):
    text = """typedef struct { short a; int b; } pair;
    kernel void k(global int *out, pair p, int2 v, half h, local int *l, global int *s) {
        l[0] = p.a + p.b; s[0] = v.y; out[0] = l[0] + s[0] + h; }"""
    values = {
        "p": Argument("bytes", "0100000014000000"),
        "v": Argument("bytes", "000000002c010000"),
        "h": np.float16(4000),
    }
    result = emulate(
        text, out=np.zeros(1, np.int32), **values, l=Argument("local", 4), s=Argument("scratch", 4)
    )
    assert result.out.tolist() == [4320]


def test_global_offsets_and_a_smaller_last_group(emulate):
    text = """kernel void k(global int *out) { global int *p = out + 2 * get_global_linear_id();
    p[0] = get_global_id(0), p[1] = get_local_size(0); barrier(CLK_GLOBAL_MEM_FENCE); }"""
    result = emulate(text, 5, 3, options="-cl-std=CL2.0", offset=(10,), out=np.zeros((5, 2), np.int32))
    assert (result.out.T.tolist(), result.seen) == ([[10, 11, 12, 13, 14], [3, 3, 3, 2, 2]], [])


@pytest.mark.parametrize(("is_fused", "result"), [(False, 0), (True, 2.0**-24)])
def test_fusing_is_a_setting(emulate, is_fused, result):
    values = np.float32([1 + 2**-12, -(1 + 2**-11)])
    run = emulate(
        "kernel void k(global float *a) { a[0] = a[0] * a[0] + a[1]; }",
        settings=Settings(is_fused=is_fused),
        a=values,
    )
    assert run.a[0] == result


def test_only_a_function_that_is_called_must_exist(emulate):
    text = "void elsewhere(); void unused() { elsewhere(); }\nkernel void k(int x) { %s }"
    assert not emulate(text % "", x=np.int32(0)).seen
    with pytest.raises(EmulatorLimit, match=r"lacks elsewhere, which k\.cl:1 needs"):
        emulate(text % "unused();", x=np.int32(0))


def test_lines_that_did_not_run_are_known(emulate):
    lines = emulate(
        "kernel void k(global int *a) {\nif (a[0])\na[0] = 2;\nelse\na[0] = 3; }", a=np.zeros(1, np.int32)
    ).lines
    assert [at.line for at, has_run in lines.items() if not has_run] == [3]


def test_a_trace_follows_a_value_through_local_memory_and_other_items(make_program):
    text = """kernel void k(global const int *in, global int *out) { local int tile[4];
    int l = get_local_id(0), unused = in[0], a[2] = {1, 2};
    a[1] = in[get_global_id(0)];
    tile[l] = a[1]; barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[l ^ 1] + tile[3] * in[8]; }"""
    program, buffers = make_program(text, {"in": np.ones(9, np.int32), "out": np.zeros(8, np.int32)}, 8, 4)
    (store,) = trace(program, buffers, Settings(), "out", 4 * 5)
    assert (store.at.line, store.item) == (5, (5,))
    assert [(load.at.line, load.offset_bytes // 4) for load in store.loads] == [(3, 4), (3, 7), (5, 8)]
    assert trace(program, buffers, Settings(), "in", 0) == []
