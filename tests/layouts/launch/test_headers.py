"""The emulator's compiler is the judge: each text asserts what it must come to."""

from pathlib import Path

import pytest

from clref.layouts.errors import BuildError, InputError
from clref.layouts.launch.observation import SourceLine
from clref.layouts.launch.source import read_kernel
from clref.reference.emulator.frontend.compiler import compile_program

SAME = "inline float same(float v) { return v; }\n"
AGAIN = '#include "h.h"\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def from_texts(kernel, header="", options="", **others):
        for name, text in {"k.cl": kernel, "h.h": header, **{f"{n}.h": t for n, t in others.items()}}.items():
            Path(name).write_text(text)
        return read_kernel([Path("k.cl")], [], options, Path())

    return from_texts


@pytest.mark.parametrize(
    ("kernel", "header"),
    [
        (f'#include "all.h"\n{AGAIN}', SAME),
        (f"#if 0\n{AGAIN}#endif\n{AGAIN}{AGAIN}float use(void) {{ return same(1); }}", SAME),
        (f"#if 1\n{AGAIN}#endif\n{AGAIN}", SAME),
        (f"#define GAIN 1\n{AGAIN}#undef GAIN\n#define GAIN 2\n{AGAIN}", "int gain(void) { return GAIN; }"),
        (AGAIN * 2, "typedef struct { int a; } pair;\n__constant int TABLE[] = {1, 2};"),
        (AGAIN * 2, "#define MAKE(t) t make_##t(void) { return 0; }\nMAKE(int)\nMAKE(float)"),
        (AGAIN * 2, f'#include "all.h"\n{SAME}'),
        (
            f"#if 0\n{AGAIN}#endif\nenum {{\n{AGAIN}{AGAIN}}};\nint use(void) {{ return ONE; }}",
            "#pragma once\nONE,",
        ),
    ],
)
def test_a_header_without_a_guard_counts_once(read, kernel, header):
    compile_program(read(kernel, header, all=AGAIN), "")


@pytest.mark.parametrize(
    ("kernel", "header", "claim"),
    [
        (
            f"#define T int\n{AGAIN}#undef T\n#define T float\n{AGAIN}",
            "#define JOIN(a, b) a##b\n#define NAME(t) JOIN(zero_, t)\nT NAME(T)(void) { return 0; }",
            "sizeof(zero_int()) == sizeof(zero_float())",
        ),
        (
            f"#define get first\n{AGAIN}#define get second\n{AGAIN}",
            "int get(void) { return 0; }\n#undef get",
            "sizeof(first()) == sizeof(second())",
        ),
        (
            f"#define T char\n{AGAIN}#undef T\n#define T long\n{AGAIN}",
            "__attribute__((overloadable)) int size(T v) { return 0; }\ntypedef int unused;\n"
            "__attribute__((overloadable)) T same(T v) { return v; }",
            "sizeof(same(1L)) == 8",
        ),
        (
            AGAIN * 2,
            "#ifndef SEEN\n#define SEEN\nenum { FIRST = 1 };\n#else\nenum { SECOND = 2 };\n#endif",
            "FIRST + SECOND == 3",
        ),
        (f"__constant int ALL[] = {{\n{AGAIN}{AGAIN}}};", "1, 2,", "sizeof(ALL) == 16"),
        (f"int a(void)\n{AGAIN}int b(void)\n{AGAIN}", "{ return 0; }", "sizeof(b()) == 4"),
        (f"{AGAIN}#undef N\n{AGAIN}", "#define N 5", "N == 5"),
        (
            '#ifndef N\n#define N A\n#include "k.cl"\n#undef N\n#define N B\n#include "k.cl"\n'
            '#undef N\n#else\nenum { N };\n#endif\n#ifndef N\n_Static_assert(A == B, "");\n#endif',
            "",
            "1",
        ),
    ],
)
def test_a_header_that_is_repeated_on_purpose_counts_each_time(read, kernel, header, claim):
    compile_program(read(f'{kernel}\n_Static_assert({claim}, "");', header), "")


@pytest.mark.parametrize("opening", ["void f(int n) {", "#define BEGIN void f(int n) {\nBEGIN"])
def test_statements_are_repeated(read, opening):
    assert read(f"{opening}\n{AGAIN}{AGAIN}}}", "if (n) { n = n + 1; }").code.count("n + 1") == 2


@pytest.mark.parametrize(
    "before",
    [
        f"{AGAIN}#if TWO == 1\n#elif TWO == 2 || \\\n  TWO == 3\n#endif\n",
        f"#if 0\n{AGAIN}#else /* a long\ncomment */\n{AGAIN}#endif // and \\\nmore\n",
        '#include \\\n "h.h" /* a long\ncomment */\n',
        '/* a long\ncomment */ # include <h.h>\n/*\n#include "none.h"\n*/\n',
        '#if 0\n#define HEADER "none.h"\n#else\n#define HEADER "h.h"\n#endif\n#include HEADER\n',
    ],
)
def test_lines_keep_their_numbers(read, before):
    source, line = (
        read(f"{before}int f(void) {{ return TWO + wrong; }}", "#define TWO 2"),
        before.count("\n") + 1,
    )
    with pytest.raises(BuildError, match=rf"emulator:\nk\.cl:{line}:\d+: error: .* 'wrong'"):
        compile_program(source, "")
    assert "wrong" in source.line_at(SourceLine("k.cl", line))


@pytest.mark.parametrize(
    ("head", "options"),
    [
        ('#define HEADER "h.h"', ""),
        ("", r"-DHEADER=\"h.h\""),
        ("#define TEXT(a) #a\n#define HEADER TEXT(h.h)", ""),
    ],
)
def test_a_header_that_a_macro_names_is_read_anew(read, head, options):
    kernel = f'{head}\n#include HEADER\n_Static_assert(N == 1, "");'
    compile_program(read(kernel, "#define N 1", options), "")
    with pytest.raises(BuildError, match="static assertion"):
        compile_program(read(kernel, "#define N 2", options), "")


def test_the_compiler_picks_the_file_that_a_macro_names_and_needs_no_files(read):
    kernel = '#if WIDE\n#define HEADER "wide.h"\n#else\n#define HEADER "h.h"\n#endif\n#include HEADER\n'
    source = read(f'{kernel}_Static_assert(N == 1 + WIDE, "");', "#define N 1", wide="#define N 2")
    for header in Path().glob("*.h"):
        header.unlink()
    for is_wide in "01":
        compile_program(source, f"#define WIDE {is_wide}")


def test_headers_that_multiply_are_refused(read):
    levels = {f"n{level}": f'#include "n{level + 1}.h"\n' * 2 for level in range(12)}
    with pytest.raises(InputError, match="guard them"):
        read('#include "n0.h"', **levels, n12=f"/*{' ' * 10**5}*/")
