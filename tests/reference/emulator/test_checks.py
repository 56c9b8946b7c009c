"""Each check has faulty kernels, which must get their line, and near misses, which must raise no alarm."""

import numpy as np
import pytest

from clref.layouts.errors import EmulatorLimit, LaunchSizeError
from clref.reference.emulator.settings import HostBuffer, Settings
from tests.reference.emulator.programs import Batch

HELPER = "float unless_zero(int x) { if (x) return 1; }"
HEAD = """kernel void k(global const float *in, global float *out) { local float tile[8];
const int i = get_global_id(0), l = get_local_id(0);
"""
LOCAL, GLOBAL = "barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"
READ, WRITE, UNDEFINED = "read-out-of-bounds", "write-out-of-bounds", "uninitialised"
COPY = "event_t e = async_work_group_copy(tile, in, 8, 0);"
RACES = ["race", "sub-group-race"]

FAULTS = {
    "a discarded read": ("float x = in[i + 1];\nout[i] = i < 15 ? x : 0;", [READ]),
    "a read before the start": ("out[i] = i ? 0 : 0 * (int)in[-1] & 0;", [READ]),
    "the end of a vector": ("float4 v = vload4(0, in + i);\nout[i] = v.x;", [READ]),
    "a write past the end": ("out[i + 1] = 1;", [WRITE]),
    "a far write": ("out[i + (1L << 54)] = 1;", [WRITE]),
    "local memory": ("tile[l + 1] = 1;", [WRITE]),
    "private memory": ("float a[3]; a[l] = 1;", [WRITE]),
    "constant memory": ('char c = "ab"[l];', [READ]),
    "a local read": (f"tile[l] = 1; {LOCAL} float x = tile[l + 1];", [READ]),
    "a private read": ("float a[3] = {0}; float x = a[l - 1];", [READ]),
    "a read of a component": ("float4 v = 0; float x = v[l];", [READ]),
    "a component that all items share": ("float4 v = 0; int n = 4; v[n] = 1;", [WRITE]),
    "a write through null": ("global float *p = i == 3 ? 0 : out + i; *p = 1;", [WRITE]),
    "a component": ("float4 v = 0; v[l] = 1;", [WRITE]),
    "a float3 takes 16 bytes": ("float a[3] __attribute__((aligned(16))); *(float3 *)a = 1;", [WRITE]),
    "null": ("global float *p = i == 3 ? 0 : out + i; float x = *p;", ["other"]),
    "a misaligned vector": ("float2 v = *(global const float2 *)(in + l);", ["misaligned"]),
    "a misaligned scalar": ("int v = *(global const int *)((global const char *)in + l);", ["misaligned"]),
    "a misaligned store": ("if (i == 0) *(global float2 *)(out + 1) = 1;", ["misaligned"]),
    "no barrier": ("tile[l] = i; float x = tile[7 - l];", ["race"]),
    "within a sub-group": ("tile[l] = i; float x = tile[l ^ 1];", ["sub-group-race"]),
    "the wrong fence": (f"tile[l] = i; {GLOBAL} float x = tile[7 - l];", ["race"]),
    "the wrong fence for global": (f"out[i] = i; {LOCAL} float x = out[i ^ 4];", ["race"]),
    "a write after a read": (f"tile[l] = i; {LOCAL} float x = tile[7 - l]; tile[l] = x;", ["race"]),
    "a write by the last of many readers": (
        f"tile[l] = i; {LOCAL} float x = tile[0]; if (l == 7) tile[0] = 9;",
        ["race"],
    ),
    "a write by the later of two readers": (
        f"tile[l] = i; {LOCAL} float x = l == 0 ? tile[0] : 0; if (l == 7) tile[0] += 1;",
        ["race"],
    ),
    "between groups": (f"out[i] = i; {GLOBAL} float x = out[15 - i];", ["race"]),
    "a read by the last of many atomics": (
        "atomic_inc((global int *)out + i / 8); float x = l == 7 ? out[i / 8] : 0;",
        ["race"],
    ),
    "a write by the last of many atomics": (
        "atomic_inc((global int *)out); if (i == 15) out[0] = 3;",
        ["race"],
    ),
    "a new value from the last of many equal writers": ("out[0] = 5; if (i == 15) out[0] = 6;", ["race"]),
    "a new value from the later of two equal writers": (
        "if (i == 0) out[0] = 5; if (i == 15) { out[0] = 5; out[0] = 6; }",
        ["race"],
    ),
    "an atomic from the last of many equal writers": (
        "out[0] = 5; if (i == 15) atomic_inc((global int *)out);",
        ["race"],
    ),
    "a reader of another group far behind": (
        f"float x; for (int j = 7; j < 11; j++) if (i == j) x = out[0]; {GLOBAL} if (i == 9) out[0] = 1;",
        ["race"],
    ),
    "a reader of another group behind those of this one": (
        f"float x = i ? 0 : out[0]; if (i > 7) x = out[0]; {GLOBAL} if (i == 9) out[0] = 1;",
        ["race"],
    ),
    "different values at once": ("out[i / 8] = i;", RACES),
    "bytes of a word": ("out[i] = i; ((global char *)out)[4 * (i ^ 4) + 3] = 1;", ["race"]),
    "a sub-group barrier": (
        "tile[l] = i; sub_group_barrier(CLK_LOCAL_MEM_FENCE); float x = tile[7 - l];",
        ["race"],
    ),
    "a write after many reads": (
        f"tile[l] = i; {LOCAL} float x = tile[7 - l]; for (int j = 99; j--;) x += tile[l]; tile[l] = x;",
        ["race"],
    ),
    "a barrier that only another group passes": (
        f"tile[l] = i; if (i < 8) {LOCAL} float x = tile[7 - l];",
        ["race"],
    ),
    "a sub-group barrier with the wrong fence": (
        "tile[l] = i; sub_group_barrier(CLK_GLOBAL_MEM_FENCE); float x = tile[l ^ 1];",
        ["sub-group-race"],
    ),
    "a divergent sub-group barrier": ("if (l < 3) sub_group_barrier(0);", ["divergent-barrier"]),
    "a divergent barrier": (f"if (l < 7) {LOCAL}", ["divergent-barrier"]),
    "an early return": (f"if (i == 15) return; {LOCAL}", ["divergent-barrier"]),
    "a barrier in an uneven loop": (f"for (int j = l; j < 12; j += 8) {LOCAL}", ["divergent-barrier"]),
    "an undefined result": ("float sum; sum += in[i]; out[i] = sum;", [UNDEFINED]),
    "defined on one path": ("float x; if (l) x = 1; out[i] = x;", [UNDEFINED]),
    "an undefined component": ("float2 v; v.x = 1; out[i] = v.x + v.y;", [UNDEFINED]),
    "an undefined element": ("float a[2]; a[0] = 1; out[i] = a[l & 1];", [UNDEFINED]),
    "undefined local memory": (f"if (l) tile[l] = 1; {LOCAL} out[i] = tile[7 - l];", [UNDEFINED]),
    "a branch": ("int x; if (x) out[i] = 1;", [UNDEFINED]),
    "an address": ("int x; out[i] = in[x & 7];", [UNDEFINED]),
    "the address of a store": ("int x; if (i == 0) out[x & 7] = 1;", [UNDEFINED]),
    "undefined on one path": ("float x = 1, y; if (l) x = y; out[i] = x;", [UNDEFINED]),
    "a choice between constants": ("int x; out[i] = x ? 1.0f : 2.0f;", [UNDEFINED]),
    "a switch": ("int x; switch (x) { case 1: out[i] = 1; }", [UNDEFINED]),
    "the number of a component": ("int x; float4 v = 1; out[i] = v[x & 3];", [UNDEFINED]),
    "the number of a stored component": (
        "int x; if (i == 0) ((global float4 *)out)[0][x & 3] = 1;",
        [UNDEFINED],
    ),
    "an undefined choice": ("int2 x; out[i] = (x ? (float2)1 : (float2)2).x;", [UNDEFINED]),
    "undefined on an early return": ("out[i] = unless_zero(l);", [UNDEFINED]),
    "a division by zero that is used": ("out[i] = 8 / l;", [UNDEFINED]),
    "a remainder of a division by zero": ("out[i] = 8u % l;", [UNDEFINED]),
    "a division that overflows": ("out[i] = (INT_MIN + l) / (l - 1 | 1);", [UNDEFINED]),
    "a float that no int holds": ("out[i] = (int)(in[i] * 1e9f);", [UNDEFINED]),
    "an async copy without a wait": (COPY, ["other"]),
    "a read before the wait": (f"{COPY} out[i] = tile[l]; wait_group_events(1, &e);", RACES),
    "a write to constant memory": ('*(char *)(size_t)"ab" = 1;', ["other"]),
    "a point that is never reached": ("if (i == 3) __builtin_unreachable();", ["other"]),
}

NEAR_MISSES = {
    "the last element": "out[i] = vload2(0, in + min(i, 14)).y;",
    "a pointer that is only formed": "global const float *p = in - 99; out[i] = p[99 + i];",
    "one component at the end": "out[i] = ((global const float8 *)in)[1].s7;",
    "vload needs no alignment": "out[i] = vload4(0, in + l).w;",
    "a barrier": f"tile[l] = i; {LOCAL} out[i] = tile[7 - l]; {LOCAL} tile[l] = 0;",
    "a global barrier": f"out[i] = i; {GLOBAL} float x = out[i ^ 4];",
    "a sub-group barrier": "tile[l] = i; sub_group_barrier(CLK_LOCAL_MEM_FENCE); out[i] = tile[l ^ 1];",
    "an item's own element": "out[i] = 1; out[i] += in[i];",
    "the same value": "out[0] = 5; tile[0] = 1; if (l == 3) tile[0] = 1;",
    "a read of a value that all have written": "out[0] = 5; float x = i == 15 ? out[0] : 0;",
    "atomics and then a barrier": f"atomic_inc((global int *)out + i / 8); {GLOBAL} float x = out[i / 8];",
    "components of one vector": "((global float4 *)out)[i / 4][i % 4] = i;",
    "named components": (
        "global float4 *p = (global float4 *)out + i / 4;"
        "if (i % 4 == 0) p->xy = 1; else if (i % 4 == 1) p->z = 2, p->w += 1;"
    ),
    "neighbouring bytes": "((global char *)out)[i] = i;",
    "a barrier that a whole group skips": f"if (i < 8) {LOCAL}",
    "a barrier after paths have met": (
        f"for (int j = 0; j < l; j++) {{ if (j == 2) continue; if (j == 5) break; }} {LOCAL}"
    ),
    "a barrier after a detour": f"if (l & 1) goto away; back: {LOCAL} return; away: out[i] = 1; goto back;",
    "a jump from an inner loop to the start of the outer": (
        f"int n = 0; top: {LOCAL} if (++n < 3) for (int j = 0; j < 9; j++) if (j == l) goto top;"
    ),
    "a while with continue": f"int j = 0; while (j < 4) {{ {LOCAL} j++; if (l & 1) continue; out[i] = j; }}",
    "copying what is undefined": "float x, a[2]; a[0] = x; tile[l] = a[1]; out[i] = 1;",
    "an unused component": "float4 v; v.x = 1; v = v * 2; out[i] = v.x;",
    "an unchosen component": "float2 v; v.x = 1; v = (int2)(-1, 0) ? v : 0; out[i] = v.x + v.y;",
    "bits that are masked off": "uchar4 v; v.x = 1; out[i] = as_uint(v) & 255;",
    "a barrier that a whole sub-group skips": "if (l < 4) sub_group_barrier(0);",
    "an async copy with its wait": f"{COPY} wait_group_events(1, &e); out[i] = tile[7 - l];",
    "the least int by another than -1": "out[i] = (INT_MIN + 1 - l % 2) / (l % 2 ? -2 : -1);",
    "a division by zero that is dropped": "int q = 8 / l; out[i] = l ? q : 0;",
}
BATCH = Batch(HEAD, [*(body for body, _ in FAULTS.values()), *NEAR_MISSES.values()], HELPER)


def seen(body):
    """The hazards of a body that starts on line 3, in two groups of 8 with sub-groups of 4."""
    arrays = {"in": np.arange(16, dtype=np.float32), "out": np.zeros(16, np.float32)}
    return sorted(BATCH.emulate(body, 16, 8, options="-cl-std=CL1.2", width=4, **arrays).seen)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_seen_on_its_line(name):
    body, hazards = FAULTS[name]
    found = [each for each in seen(body) if each[0] != UNDEFINED or hazards == [UNDEFINED]]
    assert found == [(hazard, 3) for hazard in hazards]


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_raises_no_alarm(name):
    assert seen(NEAR_MISSES[name]) == []


def test_a_report_names_the_item_the_element_and_the_caller(emulate):
    text = """float at(global float *p, int i) {
        return p[i]; }
    kernel void k(global float *a) {
        at(a, get_global_id(1) * 3); }"""
    (observation,) = emulate(text, (1, 4), a=np.zeros(6, np.float32)).observations
    assert (
        observation.text == "k.cl:2: work-item (0, 2) reads a at offset 6, past its end\n  k.cl:4: calls at"
    )


@pytest.mark.parametrize(("pointer", "words"), [("a - a", "a null pointer"), ("1L << 60", "far from any")])
def test_a_stray_pointer_is_told_from_a_null_one(emulate, pointer, words):
    text = f"kernel void k(global int *a) {{ *a = ((global int *)({pointer}))[3]; }}"
    assert words in emulate(text, a=np.zeros(1, np.int32)).observations[0].text


def test_copied_data_is_undefined_until_the_wait(emulate):
    text = """kernel void k(global int *a) { local int tile[1]; *tile = 1;
    event_t e = async_work_group_copy(tile, a, 1, 0);
    a[1] = *tile; wait_group_events(1, &e); }"""
    assert emulate(text, a=np.zeros(2, np.int32)).seen == [(UNDEFINED, 3)]


def test_an_undefined_result_names_its_store_and_its_origin(emulate):
    (observation,) = emulate(
        "kernel void k(global int *a) {\nint sum;\na[1] = sum + 1; }", a=np.zeros(2, np.int32)
    ).observations
    assert [(each.at.line, each.what) for each in observation.remarks] == [
        (3, "stores an undefined value in a at offset 1"),
        (2, "declares sum without giving it a value"),
    ]


def test_an_undefined_value_may_go_where_nothing_is_expected(emulate):
    lanes_free = HostBuffer(np.zeros(8, np.uint8), results=lambda: np.arange(8) < 4)
    assert not emulate("kernel void k(global int *a) { int x; a[0] = 1, a[1] = x; }", a=lanes_free).seen


def test_a_buffer_that_starts_as_garbage_is_undefined(emulate):
    scratch = HostBuffer(np.zeros(8, np.uint8), is_initialised=False)
    text = "kernel void k(global int *s, global int *out) { s[0] = 1; *out = s[%d]; }"
    found = [emulate(text % place, s=scratch, out=np.zeros(1, np.int32)).seen for place in (0, 1)]
    assert found == [[], [(UNDEFINED, 1)]]


@pytest.mark.parametrize(
    ("fence", "hazards"), [("mem_fence(CLK_GLOBAL_MEM_FENCE);", []), ("", [("race", 2)])]
)
def test_the_last_group_may_read_what_the_others_have_fenced(emulate, fence, hazards):
    text = f"""kernel void k(global int *a) {{ a[1 + get_global_id(0)] = 1; {fence}
    if (atomic_inc(a) == 1) a[3] = a[1] + a[2]; }}"""
    assert emulate(text, 2, 1, a=np.zeros(4, np.int32)).seen == hazards


def test_groups_race_across_chunks(emulate):
    text = "kernel void k(global int *a) { int i = get_global_id(0); if (i % 30000 == 0) a[0] += 1; }"
    assert emulate(text, 2**15, 64, a=np.zeros(1, np.int32)).seen == [("race", 1)]


def test_a_stray_access_meets_the_guard(emulate):
    guarded = HostBuffer(np.int32([7, 8, 1, 2, 9, 9]).view(np.uint8), guard_bytes=8)
    result = emulate("kernel void k(global int *a) { a[0] = a[-1]; a[3] = 5; a[4] = 6; }", a=guarded)
    assert result.after["a"].view(np.int32).tolist() == [7, 8, 8, 2, 9, 5]


@pytest.mark.parametrize("loop", ["while (a[0] < 9) a[1] = 0;", "for (uchar j = 0; j < 300; j++) a[1] = j;"])
def test_a_loop_that_repeats_its_state_is_endless(emulate, loop):
    text = f"kernel void k(global int *a) {{\n{loop} }}"
    result = emulate(text, a=np.zeros(2, np.int32), settings=Settings(steps=50_000))
    assert result.endless == "the loop at k.cl:2 never ends for work-item (0)"


def test_a_loop_may_be_endless_for_one_item_of_several(emulate):
    text = "kernel void k() {\nfor (int j = get_global_id(0); j != 4; j = (j + 2) % 6); }"
    assert emulate(text, 3, 3).endless == "the loop at k.cl:2 never ends for work-item (1)"


def test_a_long_loop_is_not_endless_and_runs_out_of_steps(emulate):
    text = "kernel void k(global int *a) {\nwhile (a[0] < 1600) a[0]++;\na[0] *= 2; }"
    # That is enough turns for three snapshots of the loop's state.
    assert emulate(text, a=np.zeros(1, np.int32)).a.tolist() == [3200]
    with pytest.raises(EmulatorLimit, match=r"budget of 1,000 steps ran out at k\.cl:2"):
        emulate(text, a=np.zeros(1, np.int32), settings=Settings(steps=1000))


@pytest.mark.parametrize(
    ("statement", "steps"), [("vload16(0, a);", 16), ("*a = 1;", 1 + 10), ("atomic_inc(a);", 2 + 10 + 40)]
)
def test_an_access_to_memory_costs_more_steps_than_its_instructions(emulate, statement, steps):
    result = emulate(f"kernel void k(global int *a) {{ {statement} }}", 512, a=np.zeros(16, np.int32))
    assert 2 * steps < result.steps < 2 * (steps + 10)


def test_code_without_a_loop_runs_out_of_steps_too(emulate):
    with pytest.raises(EmulatorLimit, match="budget of 2 steps"):
        emulate(
            "kernel void k(global int *a) { a[0]++; }", a=np.zeros(1, np.int32), settings=Settings(steps=2)
        )


def test_a_loop_that_counts_in_a_variable_is_not_endless(emulate):
    text = "kernel void k(global int *a) { int j = 0; while (j < 2000) j++; *a = j; }"
    assert emulate(text, a=np.zeros(1, np.int32)).a.tolist() == [2000]


def test_an_item_that_repeats_itself_while_another_gets_on_is_not_endless(emulate):
    text = """kernel void k(global int *a) { local int busy[8]; int l = get_local_id(0), left = 100 * l;
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l == 0) for (int j = 0; j < 8; j++) busy[j] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (left) busy[0] = 1, left--;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (busy[0]);
    a[l] = 7; }"""
    result = emulate(text, 2, 2, a=np.zeros(2, np.int32))
    assert (result.endless, result.seen, result.a.tolist()) == ("", [], [7, 7])


@pytest.mark.parametrize("turns", [0, 5])
def test_a_lock_is_a_limit_and_not_a_hang(emulate, monkeypatch, turns):
    monkeypatch.setattr("clref.reference.emulator.routine._FIRST_SNAPSHOT", 3)
    text = f"""void pause() {{ for (int j = 0; j < {turns}; j++); }}
    kernel void k(global int *a) {{ while (atomic_cmpxchg(a, 0, 1)) pause(); atomic_xchg(a, 0); }}"""
    with pytest.raises(EmulatorLimit, match="waits for another work-item"):
        emulate(text, 2, 1, a=np.zeros(1, np.int32))


@pytest.mark.parametrize(
    ("index", "hazards"),
    [
        ("get_global_id(1) * 65536 + get_global_id(0)", []),
        ("(int)get_global_id(1) * 65536 + x", ["index-overflow", READ]),
        ("(uint)get_global_id(1) * 65536u + x", ["index-overflow"]),
        ("(int)get_global_id(1) * 30000 + x", ["index-overflow", READ]),
        ("(uint)get_global_id(1) * 30000u + x", []),
        ("(uint)(get_global_id(1) * 65536) + x", ["index-overflow"]),
    ],
)
def test_an_index_that_overflows(emulate, index, hazards):
    text = f"""kernel void k(global char *a) {{ int x = get_global_id(0);
    size_t at = {index};
    char c = a[at]; }}"""
    last = Settings(groups=lambda count: [count - 1], checks_races=False, watches_wraps=True)
    huge = HostBuffer(np.zeros(0, np.uint8), size_bytes=65536 * 100_000)
    result = emulate(text, (65536, 100_000), settings=last, a=huge)
    assert [hazard for hazard, _ in result.seen] == hazards
    assert not hazards or result.observations[0].remarks[1].at.line == 2


@pytest.mark.parametrize(
    ("head", "local", "words"),
    [("", 4, "not a multiple"), ("__attribute__((reqd_work_group_size(2, 1, 1)))", 3, "requires")],
)
def test_a_launch_that_no_device_takes_is_refused(emulate, head, local, words):
    with pytest.raises(LaunchSizeError, match=words):
        emulate(f"{head} kernel void k() {{}}", 6, local)


def test_memory_is_bounded(emulate):
    with pytest.raises(EmulatorLimit, match="one work-group needs"):
        emulate("kernel void k() { int a[1 << 26]; a[get_local_id(0)] = 0; }", 64, 64)
