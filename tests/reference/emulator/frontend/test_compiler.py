import ast
import importlib.util
from pathlib import Path

import numpy as np
import pytest

from clref.layouts.errors import BuildError, EmulatorLimit
from clref.layouts.launch.source import KernelSource
from clref.reference import emulator
from clref.reference.emulator.frontend import clang, compiler
from clref.reference.emulator.frontend.compiler import compile_program


def test_an_error_has_its_line_and_text(emulate):
    with pytest.raises(BuildError, match=r"(?s)k\.cl:2:\d+: error: .*'missing'.*int a = missing;"):
        emulate("kernel void k() {\n int a = missing; }")


def test_a_long_log_is_cut(emulate):
    with pytest.raises(BuildError, match="More errors follow") as error:
        emulate("kernel void k() {" + "".join(f"missing{each};\n" for each in range(30)) + "}")
    assert str(error.value).count("error:") == 10


LACKING = ["qcom_get_physical_sub_group_id();", '__asm__("mov %0, 1;" : "=r"(a));', "half32 wide;"]


@pytest.mark.parametrize("statement", LACKING)
def test_a_lack_stops_only_the_kernels_that_need_it(emulate, value_of, statement):
    head = f'void f() {{ int a;\nprintf("}}");\n{statement}\n}}\nkernel void other() {{ f(); }}'
    assert value_of("__LINE__", head) == 6
    with pytest.raises(EmulatorLimit, match=r"k\.cl:3: the emulator cannot run"):
        value_of("(f(), 1)", head)


def test_a_lack_in_one_function_does_not_hide_an_error_in_another(value_of):
    with pytest.raises(BuildError, match="missing"):
        value_of("missing", f"void f() {{ {LACKING[0]} }}")


def test_an_error_after_a_lack_is_not_blamed_on_the_kernel(value_of):
    with pytest.raises(EmulatorLimit, match="half32"):
        value_of("({ half32 wide; wide.s0; })")


@pytest.mark.parametrize("name", ["IMG_WIDTH", "img_width", "src_img", "ARM_LENGTH", "USE_INTEL"])
def test_a_missing_name_that_only_resembles_a_vendors_is_the_kernels_fault(value_of, name):
    with pytest.raises(BuildError, match=name):
        value_of(name)


def test_a_huge_table_is_a_limit(value_of):
    with pytest.raises(EmulatorLimit, match="variable table has more than"):
        value_of("table[get_global_id(0)]", "constant int table[1 << 30] = {1};")


def test_a_function_that_calls_itself_is_a_limit(value_of):
    with pytest.raises(EmulatorLimit, match="calls itself"):
        value_of("f(3)", "int f(int n) { return n ? f(n - 1) : 0; }")


@pytest.mark.parametrize(
    "name", ["lambda", "__import__", "machine", "a$b", "größe", "define", "label", "_Z3fooi9"]
)
def test_any_name_is_only_a_name(value_of, name):
    head = f"struct {name} {{ int {name}; }}; int {name}(struct {name} {name}) {{ return {name}.{name}; }}"
    assert value_of(f"{name}((struct {name}){{6}})", head) == 6


ODD_TEXTS = [
    '"); raise SystemExit("',
    "''' {__import__('sys').exit()} %s \\N{DASH}",
    '\n}\n\ndefine spir_kernel void @k() {\n  ret void, !dbg !1 ] [ < c"',
    " asm lacking: spirv.Pipe é",
]


def in_c(text):
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


@pytest.mark.parametrize("text", ODD_TEXTS)
def test_any_string_is_only_data(emulate, text):
    body = f"constant char *text = {in_c(text)}; int i = get_global_id(0); out[i] = text[i];"
    body += 'if (!i) printf("%s", text);'
    size = len(text.encode())
    result = emulate(f"kernel void k(global char *out) {{ {body} }}", size, out=np.zeros(size, np.uint8))
    assert (result.out.tobytes().decode(), result.printed) == (text, text)


@pytest.mark.parametrize("text", ODD_TEXTS)
def test_any_label_of_a_function_or_a_variable_is_only_a_name(value_of, text):
    head = f"constant int table[] __asm__({in_c(text + 'v')}) = {{2, 3}};"
    head += f"int f(int a) __asm__({in_c(text)}); int f(int a) {{ return table[a]; }}"
    assert value_of("f(1)", head) == 3


@pytest.mark.parametrize("name", [*ODD_TEXTS[:2], "C:\\a b\\é.cl", "a, line: 9).cl"])
def test_any_file_name_comes_back_as_it_is(emulate, name):
    escaped = name.replace("\\", "\\\\").replace('"', '\\"')
    text = f'#line 5 "{escaped}"\n#if 1\nkernel void k(global int *out) {{ out[1] = 1; }}\n#endif'
    result = emulate(text, out=np.zeros(1, np.int32))
    assert (result.observations[0].remarks[0].at, list(result.arms)) == ((name, 6), [(name, 5)])


def test_the_emulator_has_no_way_to_make_code_of_text():
    files = [file for folder in emulator.__path__ for file in Path(folder).rglob("*.py")]
    names = {
        node.id
        for file in files
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Name)
    }
    assert "run_clang" in names
    assert not names & {"eval", "exec", "compile", "__import__", "pickle", "marshal"}


def test_a_program_is_compiled_once_for_each_text_options_macros_and_extensions(monkeypatch):
    runs = []
    monkeypatch.setattr(compiler, "run_clang", lambda *each: runs.append(each) or clang.run_clang(*each))
    text, some = "kernel void cached() {}", frozenset({"cl_khr_fp16"})
    for _ in range(2):
        modules = [
            compile_program(KernelSource(text), "", some),
            compile_program(KernelSource(text + " "), "", some),
            compile_program(KernelSource(text, ("-DA",)), "", some),
            compile_program(KernelSource(text), "#define A", some),
            compile_program(KernelSource(text), "", frozenset()),
        ]
    assert len(runs) == len(set(modules)) == 5


def test_a_cached_program_starts_each_run_afresh(value_of):
    assert [value_of("++count", "global int count = 4;", options="-cl-std=CL2.0") for _ in range(2)] == [5, 5]


def test_a_missing_compiler_is_a_limit_with_a_way_out(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(EmulatorLimit, match="pip install 'ziglang"):
        compile_program(KernelSource("kernel void without_compiler() {}"), "")


def test_a_compiler_that_takes_too_long_is_a_limit(monkeypatch):
    monkeypatch.setattr(clang, "TIME_LIMIT_SECONDS", 0)
    with pytest.raises(EmulatorLimit, match="did not finish"):
        compile_program(KernelSource("kernel void too_late() {}"), "")
