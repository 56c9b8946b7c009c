"""The emulator and Oclgrind see the same kinds of fault on the same lines, and none in sound kernels."""

import re
import shutil

import numpy as np
import pytest

from benchmarks.oclgrind import CHECKS, simulate
from clref.layouts.launch.observation import Hazard
from tests.reference.emulator.programs import emulate
from tests.reference.emulator.random_kernels import GLOBAL_BARRIER, LOCAL_BARRIER, generate

pytestmark = [
    pytest.mark.oclgrind,
    pytest.mark.skipif(not shutil.which("oclgrind-kernel"), reason="Oclgrind is not installed"),
]

# An optimiser would remove the reads that are discarded.
OPTIONS = ("--build-options", "-cl-opt-disable", "--max-errors", "100000")
KINDS = {
    r"Invalid read .* address 0x0$": Hazard.OTHER,
    r".* not aligned": Hazard.MISALIGNED,
    r"Invalid read": Hazard.READ_OUT_OF_BOUNDS,
    r"Invalid write": Hazard.WRITE_OUT_OF_BOUNDS,
    r".* data race": Hazard.RACE,
    r"Work-group divergence": Hazard.DIVERGENT_BARRIER,
    r"Uninitialized|Controlflow depends": Hazard.UNINITIALISED,
}

HEAD = """constant uint TABLE[4] = {1, 2, 3, 4};
kernel void k(global const uint *in, global uint *out) { local uint tile[8];
const uint i = get_global_id(0), l = get_local_id(0); uint h = in[i];
"""
# Each has one statement on a line, with {} for what makes it faulty or sound.
PAIRS = {
    "a global read": ("uint x = in[i {}];\nout[i] = h;", "+ 1", "/ 2"),
    "a read before the start": ("h++;\nuint x = in[(int)i {}];", "- 1", "+ 0"),
    "a vload": ("h++;\nuint4 v = vload4({}, in);", "l", "l / 2"),
    "a global write": ("h++;\nout[i {}] = h;", "+ 1", "^ 1"),
    "a vstore": ("h++;\nif (i < {})\nvstore2((uint2)h, i, out);", "9", "8"),
    "a local write": ("tile[l {}] = h;\nout[i] = h;", "+ 1", "^ 1"),
    "a local read": (f"tile[l] = h;\n{LOCAL_BARRIER}\nuint x = tile[l {{}}];", "+ 1", "^ 1"),
    "a private write": ("uint a[4];\nuint *p = a;\np[l % {}] = h;", "5", "4"),
    "a constant read": ("constant uint *p = TABLE;\nuint x = p[l % {}];", "5", "4"),
    "a null pointer": ("global const uint *p = i == {} ? 0 : in;\nuint x = *p;", "3", "16"),
    "a misaligned load": ("h++;\nuint2 v = *(global const uint2 *)(in + {});", "l", "2 * l"),
    "a misaligned store": ("h++;\nif (i == 0) *(global uint4 *)(out + {}) = h;", "2", "4"),
    "a local read after a write": ("tile[l] = h;\n{}\nuint x = tile[7 - l];", "", LOCAL_BARRIER),
    "a local write after a read": (
        f"tile[l] = h;\n{LOCAL_BARRIER}\nh += tile[7 - l];\n{{}}\ntile[l] = h;",
        "",
        LOCAL_BARRIER,
    ),
    "the wrong local fence": ("tile[l] = h;\n{}\nuint x = tile[7 - l];", GLOBAL_BARRIER, LOCAL_BARRIER),
    "the wrong global fence": ("out[i] = h;\n{}\nuint x = out[i ^ 1];", LOCAL_BARRIER, GLOBAL_BARRIER),
    "another group": (f"out[i] = h;\n{GLOBAL_BARRIER}\nuint x = out[i ^ {{}}];", "8", "4"),
    "different values": ("h++;\nout[0] = {};", "h", "7"),
    "two writes": ("if (i == 0) out[0] = 1;\nif (i == 9) out[{}] = 2;", "0", "1"),
    "a plain update": ("h++;\n{};", "out[0] += h", "atomic_add(out, h)"),
    "a read among atomics": ("atomic_inc(out + i / 8);\n{}\nuint x = out[i / 8];", "", GLOBAL_BARRIER),
    "a reduction": (
        f"tile[l] = h;\n{LOCAL_BARRIER}\nfor (uint n = 4; n; n /= 2) {{{{\n"
        "if (l < n) tile[l] += tile[l + n];\n{} }}",
        "",
        LOCAL_BARRIER,
    ),
    "a barrier in a branch": (f"if ({{}} < 4)\n{LOCAL_BARRIER}\nout[i] = h;", "l", "i / 8 * 4"),
    "a barrier in a loop": (f"for (uint j = l; j < {{}}; j += 8)\n{LOCAL_BARRIER}", "12", "16"),
    "an undefined sum": ("uint sum {};\nsum += h;\nout[i] = sum;", "", "= 0"),
    "an undefined element": ("uint a[2];\na[0] = h;\nout[i] = a[l & {}];", "1", "0"),
    "an undefined component": ("uint2 v;\nv.x = h;\nout[i] = v.{};", "y", "x"),
    "undefined local memory": (f"if (l < {{}}) tile[l] = h;\n{LOCAL_BARRIER}\nout[i] = tile[l];", "7", "8"),
    "an undefined branch": ("uint x {};\nif (x > 3)\nh++;", "", "= h"),
    "an undefined address": ("uint x {};\nh++;\nuint y = in[x % 16];", "", "= h"),
}


def seen_by_oclgrind(log):
    """Each kind with the lines that its message names. A race has two."""
    found = set()
    for message in re.split(r"\n(?=[A-Z])", log.strip()) if log.strip() else ():
        title = message.splitlines()[0]
        # This one comes beside the message about the access itself.
        if "exceeds static array size" in title:
            continue
        kind = next((kind for pattern, kind in KINDS.items() if re.match(pattern, title)), title)
        found.add((kind, frozenset(map(int, re.findall(r"At line (\d+)", message)))))
    return found


def seen_by_emulator(result):
    found = set()
    for each in result.observations:
        is_race = each.hazard in (Hazard.RACE, Hazard.SUB_GROUP_RACE)
        # The last remark of a race is on the other access, unless that is on the same line.
        lines = {each.remarks[0].at.line, each.remarks[-1 if is_race else 0].at.line}
        found.add((Hazard.RACE if is_race else each.hazard, frozenset(lines)))
    return found


def judged(text, size, local, values, checks=CHECKS):
    result = emulate(text, size, local, **values)
    simulation = simulate(text, size, local, values, (*checks, *OPTIONS))
    ours, theirs = seen_by_emulator(result), seen_by_oclgrind(simulation.log)
    if not ours and not theirs:
        assert result.out.tolist() == simulation.after["out"].tolist()
    return ours, theirs


def judged_body(body):
    values = {"in": np.arange(1, 17, dtype=np.uint32), "out": np.zeros(16, np.uint32)}
    return judged(f"{HEAD}{body}\n}}", 16, 8, values)


@pytest.mark.parametrize("name", PAIRS)
def test_both_see_a_fault_on_the_same_lines(name):
    body, faulty, _ = PAIRS[name]
    ours, theirs = judged_body(body.format(faulty))
    assert ours == theirs != set()


@pytest.mark.parametrize("name", PAIRS)
def test_neither_accuses_the_sound_twin(name):
    body, _, sound = PAIRS[name]
    assert judged_body(body.format(sound)) == (set(), set())


PLANTED = {
    "nothing": "",
    "a read": "{ uint x = in[i + 63]; }",
    "a write": "if (i == 1) board[get_global_size(0)] = h;",
    "a race": f"{LOCAL_BARRIER}\ntile[l] = ~tile[l];\n{{ uint x = tile[l ^ 1]; }}\n{LOCAL_BARRIER}",
}


@pytest.mark.parametrize(("seed", "name"), list(enumerate([*PLANTED] * 3)))
def test_both_find_what_is_planted_in_a_generated_kernel(seed, name):
    kernel = generate(seed, planted=PLANTED[name])
    # Oclgrind's check for uninitialised values crashes on some of these.
    ours, theirs = judged(kernel.text, kernel.size, kernel.local, kernel.values, ["--data-races"])
    assert ours == theirs
    assert bool(ours) == bool(kernel.planted_lines)
    assert all(lines <= set(kernel.planted_lines) for _, lines in ours)
