import pytest

from clref.layouts.errors import BuildError

KERNEL = "kernel void k() {}"


@pytest.mark.parametrize(
    ("lines", "arms"),
    [
        ("#if 0|#elif 1|#elif 1|#else|#endif", {1: False, 2: True, 3: False, 4: False}),
        ("#ifdef A|#if 1|#endif|#else|#ifndef A|#endif|#endif", {1: False, 2: False, 4: True, 5: True}),
        ("#if 1 && \\|  0|#else|#endif", {1: False, 3: True}),
        ("  #  if 1 /* a|comment */|#else // #endif|#endif", {1: True, 3: False}),
        ("/* a|comment */ #if 0|#endif", {2: False}),
        ("/*|#if 0|*/|// \\|#if 0", {}),
        ('constant char text[] = "/*";|#if 0|#endif', {2: False}),
        ("#if 0|it's no code|#endif|#if 1|#endif", {1: False, 4: True}),
        ("#if 1\r|#else\r|#endif\r", {1: True, 2: False}),
        ("#ifndef GUARD|#define GUARD|typedef int a;|#endif", {}),
        ("#ifndef SIZE|#define SIZE 4|#endif", {1: True}),
        ("#if 1|#else|#error refused|#endif", {1: True}),
        ("#define F(x) x|F(|#if 1|typedef int a;|#endif|)", {3: True}),
    ],
)
def test_each_arm_is_known_to_be_compiled_or_not(emulate, lines, arms):
    result = emulate(lines.replace("|", "\n") + f"\n{KERNEL}")
    assert {at.line: is_compiled for at, is_compiled in result.arms.items()} == arms
    assert all(at.file == "k.cl" for at in result.arms)


def test_a_header_that_is_there_twice_needs_one_compiled_copy(emulate):
    header = '#line 1 "a.h"\n#ifdef A\n#endif\n'
    assert dict(emulate(f"{header}#define A\n{header}#undef A\n{header}{KERNEL}").arms) == {("a.h", 1): True}


def test_the_lines_keep_their_numbers(value_of):
    assert value_of("__LINE__", "#if 0\n#if 1\n#endif\n#elif 1\n#else\n#endif") == 7
    assert value_of("A", "#if 1\nenum { A = __LINE__ };\n#endif") == 2


@pytest.mark.parametrize(
    ("text", "place"),
    [("#if 0\n#elif 1 +\n#endif", "k.cl:2:"), ("#if 1\n#endif\nvoid f() {", "k.cl:"), ("\n#if 1", "k.cl:2:")],
)
def test_an_error_is_told_in_the_users_own_text(emulate, text, place):
    with pytest.raises(BuildError, match=place) as error:
        emulate(f"{text}\n{KERNEL}")
    assert "__clref" not in str(error.value)
