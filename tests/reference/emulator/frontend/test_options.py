import pytest

from clref.layouts.errors import BuildError, EmulatorLimit


def defined(name):
    return f"#ifdef {name}\n#define IS_DEFINED 1\n#else\n#define IS_DEFINED 0\n#endif"


@pytest.mark.parametrize(
    ("options", "expression", "value"),
    [
        ("-DA", "A", 1),
        ("-DA=2 -D B=3", "A * B", 6),
        ("-DA= -DB=1==1", "A B", 1),
        ("-DA=2 -UA -DA=4", "A", 4),
        ("-DTWICE(x)=2*x", "TWICE(4)", 8),
        ('-DA="1 + 2"', "A * 2", 5),
        (r"-DA=\"four\"", "sizeof(A)", 5),
        ("-DA=\\ -DB=2", "B", 2),
        ("-DA=1//more -DB=2", "A + B", 3),
        ("-cl-fast-relaxed-math", "__FAST_RELAXED_MATH__", 1),
        ("", "sizeof(1.0)", 8),
        ("-cl-single-precision-constant", "sizeof(1.0)", 4),
        ("-cl-mad-enable -w -Werror -O3 -cl-nv-verbose -cl-intel-greater-than-4GB-buffer-required", "1", 1),
        ("", "__OPENCL_C_VERSION__", 120),
        ("-cl-std=CL1.1", "__OPENCL_C_VERSION__", 110),
        ("-cl-std=CL3.0 -cl-std=cl2.0", "__OPENCL_C_VERSION__", 200),
        ("", "get_local_linear_id() + __OPENCL_C_VERSION__", 300),
        ("", "CL_VERSION_1_2 + CL_VERSION_2_0 + CL_VERSION_3_0 + __ENDIAN_LITTLE__", 621),
    ],
)
def test_options_mean_what_they_do_on_a_device(value_of, options, expression, value):
    assert value_of(expression, options=options) == value


def test_a_macro_can_be_undefined(value_of):
    assert value_of("IS_DEFINED", defined("A"), options="-DA -U A") == 0


def test_a_header_that_a_macro_names_is_found_in_a_folder(value_of, tmp_path):
    (tmp_path / "seven.h").write_text("#define SEVEN 7\n")
    assert value_of("SEVEN", '#define NAME "seven.h"\n#include NAME', options=f"-I {tmp_path}") == 7


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ("-D", BuildError, "-D has no value"),
        ("-cl-std=CL9", BuildError, "use CL1.2, CL2.0 or CL3.0"),
        ("-cl-std=CLC++2021", EmulatorLimit, "for OpenCL"),
        ("-cl-std=CL1.2", BuildError, "get_local_linear_id"),
    ],
)
def test_bad_options_are_named(value_of, options, error, message):
    with pytest.raises(error, match=message):
        value_of("get_local_linear_id()", options=options)


@pytest.mark.parametrize(
    "option", ["-o {}", "-dependency-file {} -MT k", "-I -o{}", "-Xclang -load {}", "@{}"]
)
def test_no_option_reaches_the_compiler_as_it_is_written(value_of, tmp_path, option):
    (kept := tmp_path / "kept").write_text("-no-such-option")
    assert value_of("5", options=option.format(kept)) == 5
    assert [each.read_text() for each in tmp_path.iterdir()] == ["-no-such-option"]
