"""Seeded kernels in well-defined OpenCL C, with one statement on each line.

Each function stirs all that it computes into its variable h, so that any wrong value reaches the output.
"""

import itertools
from random import Random
from typing import NamedTuple

import numpy as np

from tests.reference.emulator.random_expressions import DIGITS, FLOATS, UINT, Expressions, Place, Type

WORDS = 64
ATOMICS = ("add", "sub", "min", "max", "and", "or", "xor")
LOCAL_BARRIER, GLOBAL_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"


class Generated(NamedTuple):
    text: str
    size: int
    local: int
    values: dict
    planted_lines: range


class Reach(NamedTuple):
    """What a statement may do where it stands."""

    depth: int
    jumps: tuple = ()
    is_converged: bool = False
    """In the kernel, with all items of the group."""
    has_atomics: bool = False


def generate(seed, has_half=False, planted=""):
    """`planted` goes between two of the kernel's own statements, and may use i, l, h and the arguments."""
    random = Random(seed)
    local = random.choice([4, 6, 16])
    size = local * random.randint(2, 3)
    lines = _Writer(random, has_half, local).program(planted.splitlines())
    first = lines.index("// planted") + 2
    values = {
        "in": np.random.default_rng(seed).integers(0, 2**32, WORDS, np.uint32),
        "out": np.zeros(size, np.uint32),
        "board": np.zeros(size, np.uint32),
        "counters": np.full(len(ATOMICS), 0x55555555, np.uint32),
    }
    return Generated("\n".join(lines), size, local, values, range(first, first + len(planted.splitlines())))


class _Writer(Expressions):
    def __init__(self, random, has_half, local):
        super().__init__(random, has_half)
        self.local, self._numbers = local, itertools.count()
        self._fields = [(self.any_type(), random.choice([0, 0, 2, 3])) for _ in range(3)]
        self._table = self.any_type()
        self._late = []

    def program(self, planted):
        lines = [
            '#pragma clang diagnostic ignored "-Weverything"',
            "#pragma OPENCL FP_CONTRACT OFF",
            "#pragma OPENCL EXTENSION cl_khr_fp64 : enable",
        ]
        if "half" in self.bases:
            lines.append("#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
        fields = " ".join(
            f"{kind} f{number}{f'[{count}]' if count else ''};"
            for number, (kind, count) in enumerate(self._fields)
        )
        table = ", ".join(self.literal(self._table) for _ in range(3))
        lines += [
            "typedef union { ulong2 all; uchar b[16]; short4 s[2]; uint w[4]; float4 f; } pun;",
            f"typedef struct {{ {fields} pun u; }} record;",
            f"constant {self._table} TABLE[3] = {{{table}}};",
        ]
        for number in range(self.random.randint(1, 2)):
            lines += self._helper(f"helper{number}")
        return lines + self._changer("changed") + self._kernel(planted)

    def _name(self, stem):
        return f"{stem}{next(self._numbers)}"

    def _start_function(self):
        self.places = [Place("h", UINT, False), Place("TABLE[{} % 3]", self._table, False)]

    def _record(self, name):
        """`name` ends in . or ->."""
        places = [
            Place(f"{name}f{number}" + (f"[{{}} % {count}]" if count else ""), kind)
            for number, (kind, count) in enumerate(self._fields)
        ]
        return [
            *places,
            Place(name + "u.b[{} % 16]", Type("uchar")),
            Place(name + "u.s[{} % 2]", Type("short", 4)),
            Place(name + "u.w[{} % 4]", UINT),
            Place(name + "u.f", Type("float", 4), False),
        ]

    def _variables(self, count):
        lines = []
        for _ in range(count):
            kind, name, length = self.any_type(), self._name("v"), self.random.choice([0, 0, 0, 2, 5])
            if not length:
                lines.append(f"{kind} {name} = {self.of(kind, 1)};")
                self.places.append(Place(name, kind))
                continue
            given = [self.of(kind, 0) for _ in range(self.random.randint(1, length))]
            lines.append(f"{kind} {name}[{length}] = {{{', '.join(given)}}};")
            self.places.append(Place(f"{name}[{{}} % {length}]", kind))
            if kind.width != 3 and kind.base not in FLOATS:
                size = length * kind.size * kind.width
                self.places.append(Place(f"((uchar *){name})[{{}} % {size}]", Type("uchar")))
        return lines

    def _stirred(self, place):
        text, kind = self.spelt(place), place.type
        picks = self.random.sample(DIGITS[: kind.width], min(kind.width, 4))
        terms = [f"bits.s{each}" if kind.width > 1 else "bits" for each in picks]
        steps = " ".join(f"h = stir(h, {each});" for each in terms)
        return f"{{ {kind.unsigned} bits = {self.bits(text, kind)}; {steps} }}"

    def _all_stirred(self):
        return [self._stirred(each) for each in self.places if each.is_writable]

    def _helper(self, name):
        self._start_function()
        kind, has_stir = self.any_type(), bool(self.calls)
        self.places.append(Place("a", kind))
        lines = [] if has_stir else ["uint stir(uint h, ulong x) { return (h ^ x ^ x >> 29) * 2654435761u; }"]
        lines += [f"uint {name}(uint h, {kind} a) {{", *self._variables(2)]
        lines += [*self._block(Reach(2, ("return h;",)), 2), *self._all_stirred(), "return h; }"]
        self.calls.append(lambda depth: f"{name}({self.of(UINT, 0)}, {self.of(kind, depth)})")
        return lines

    def _changer(self, name):
        self._start_function()
        self.places += [*self._record("r."), Place("(*p)", UINT)]
        body = self._block(Reach(1, ("return r;",)), 3)
        return [f"record {name}(uint h, record r, uint *p) {{", *body, "*p ^= h; return r; }"]

    def _kernel(self, planted):
        self._start_function()
        local = self.local
        self.places += [
            Place(f"in[{{}} % {WORDS}]", UINT, False),
            Place(f"((global const short4 *)in)[{{}} % {WORDS // 2}]", Type("short", 4), False),
            Place(f"((global const int3 *)in)[{{}} % {WORDS // 4}]", Type("int", 3), False),
            Place(f"((global const char *)in)[{{}} % {WORDS * 4}]", Type("char"), False),
        ]
        lines = [
            "kernel void k(global const uint *in, global uint *out,",
            "global uint *board, global uint *counters) {",
            f"local uint tile[{local}], tally;",
            "const uint i = get_global_id(0), l = get_local_id(0);",
            "uint h = in[i], spare = i;",
            "tile[l] = h; if (l == 0) tally = 0;",
            LOCAL_BARRIER,
            *self._variables(4),
            "record r = {0}, s = r;",
        ]
        self.places += [*self._record("r."), *self._record("s."), Place("spare", UINT)]
        self.places += [
            Place(f"tile[{{}} % {local}]", UINT, False),
            Place(f"((local uchar *)tile)[{{}} % {4 * local}]", Type("uchar"), False),
            Place("board[i]", UINT),
        ]
        together = Reach(3, (), True, True)
        lines += [*self._block(together, 3), "// planted", *planted, *self._block(together, 3)]
        lines += [LOCAL_BARRIER, "h += tally;", *self._all_stirred(), "out[i] = h;"]
        lines += self._block(Reach(2, ("return;",)), 2)
        return [*lines, "out[i] ^= h >> 1; return;", *self._late, "}"]

    def _block(self, reach, count=None):
        simple = [self._assignment] * 4 + [self._through_pointer]
        nested = [self._if, self._if, self._for, self._while, self._do, self._switch, self._goto]
        ways = simple + nested * (reach.depth > 0) + [self._jump] * 3 * bool(reach.jumps)
        if reach.has_atomics:
            ways += [self._atomic, self._struct, self._detour]
        if reach.is_converged:
            ways += [self._exchange] * 2 + [self._together] * 3 * (reach.depth > 0)
        inner = reach._replace(depth=reach.depth - 1, is_converged=False)
        made = (self.random.choice(ways)(inner) for _ in range(count or self.random.randint(1, 3)))
        return [line for lines in made for line in lines]

    def _assignment(self, reach):
        place = self.random.choice([each for each in self.places if each.is_writable])
        text, kind = self.spelt(place), place.type
        if kind.width > 1 and self.random.random() < 0.6:
            width = self.random.choice([each for each in (1, 2, 3, 4, 8) if each <= kind.width])
            text, kind = text + self.swizzle(kind.width, width, False), Type(kind.base, width)
        operators = ["+", "-", "*"] if kind.base in FLOATS else ["^", "|", "&", ">>"]
        operators += ["+", "-"] if kind.base[0] == "u" else []
        operator = self.random.choice(["", self.random.choice(operators)])
        return [f"{text} {operator}= {self.of(kind)};", self._stirred(Place(text, kind))]

    def _through_pointer(self, reach):
        own = [each for each in self.places if each.is_writable and each.text != "board[i]"]
        first = self.random.choice(own)
        second = self.random.choice([each for each in own if each.type == first.type])
        pointer = f"{self.condition(0)} ? &{self.spelt(first)} : &{self.spelt(second)}"
        return [f"{{ {first.type} *q = {pointer}; *q = {self.of(first.type, 1)}; }}"]

    def _test(self):
        """A condition, at times with a side effect that a short circuit may skip."""
        if self.random.random() < 0.7:
            return self.condition()
        return f"{self.condition(0)} {self.random.choice(['&&', '||'])} (h += 77, {self.condition(0)})"

    def _jump(self, reach):
        return [f"if ({self._test()}) {self.random.choice(reach.jumps)}"]

    def _if(self, reach):
        lines = [f"if ({self._test()}) {{", *self._block(reach)]
        return [*lines, "}"] if self.random.random() < 0.5 else [*lines, "} else {", *self._block(reach), "}"]

    def _body(self, reach, counter):
        jumps = (*reach.jumps, "break;", "continue;")
        return [f"h = h * 5 + {counter};", *self._block(reach._replace(jumps=jumps))]

    def _for(self, reach):
        j = self._name("j")
        head = f"for (uint {j} = 0, n{j} = {self.index()} % 5; {j} < n{j}; {j}++) {{"
        return [head, *self._body(reach, j), "}"]

    def _while(self, reach):
        j = self._name("j")
        return [f"{{ int {j} = 4; while ({j}-- && ({self._test()})) {{", *self._body(reach, j), "} }"]

    def _do(self, reach):
        j = self._name("j")
        return [
            f"{{ int {j} = 0; do {{",
            *self._body(reach, j),
            f"}} while (++{j} < 3 && ({self._test()})); }}",
        ]

    def _switch(self, reach):
        labels = self.random.sample(["default", *(f"case {each}" for each in range(-2, 3))], 3)
        lines = [f"switch (({self.random.choice(['char', 'int', 'long'])})({self.index()} % 5 - 2L)) {{"]
        for label in labels:
            lines += [f"{label}: h++;", *self._block(reach._replace(jumps=(*reach.jumps, "break;")), 1)]
            lines += ["break;"] if self.random.random() < 0.6 else []
        return [*lines, "}"]

    def _goto(self, reach):
        label = self._name("label")
        way = self.random.choice(["out", "back", "into"])
        if way == "out":
            return [*self._block(reach._replace(jumps=(*reach.jumps, f"goto {label};"))), f"{label}: h++;"]
        fuel = f"{label}_turns"
        again = f"if ({fuel}++ < 2 && ({self._test()})) goto {label}; }}"
        if way == "back":
            return [f"{{ int {fuel} = 0; {label}: h++;", *self._block(reach), again]
        first = [f"{{ int {fuel} = 0; if ({self._test()}) goto in_{label};", f"{label}: h++;"]
        return [*first, *self._block(reach, 1), f"in_{label}: h *= 3;", *self._block(reach, 1), again]

    def _detour(self, reach):
        """Some items visit the end of the source, and come back."""
        label = self._name("label")
        self._late.append(f"{label}: h = h * 9 + 1; goto after_{label};")
        return [f"if ({self._test()}) goto {label};", f"after_{label}: h++;"]

    def _struct(self, reach):
        target, source = self.random.sample("rs", 2)
        copies = [f"{target} = changed(h, {source}, &spare);", f"{target}.u = {source}.u;"]
        return [self.random.choice([*copies, f"{target} = {self.condition(0)} ? r : s;"])]

    def _atomic(self, reach):
        if self.random.random() < 0.3:
            return [self.random.choice(["atomic_add(&tally, h);", "atomic_inc(&tally);"])]
        place = self.random.randrange(len(ATOMICS))
        return [f"atomic_{ATOMICS[place]}(counters + {place}, {self.of(UINT, 1)});"]

    def _exchange(self, reach):
        if self.random.random() < 0.6:
            return [
                LOCAL_BARRIER,
                "tile[l] = h;",
                LOCAL_BARRIER,
                f"h += tile[{self.index()} % {self.local}];",
            ]
        other = f"board[i - l + {self.index()} % {self.local}]"
        return ["board[i] += h;", GLOBAL_BARRIER, f"h += {other};", GLOBAL_BARRIER]

    def _together(self, reach):
        """Control flow that differs only between groups, so that it may hold barriers."""
        j = self._name("j")
        head = self.random.choice(
            ["if (get_group_id(0) & 1) {", f"for (int {j} = get_group_id(0); {j} < 3; {j}++) {{"]
        )
        return [head, *self._block(reach._replace(is_converged=True)), *self._exchange(reach), "}"]
