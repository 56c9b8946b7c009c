import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

from clref import Error, run_case, strategies
from clref.conformance.generation.values import special_values
from clref.layouts.dtypes import F16, I64

FSV16 = strategies.layouts("b_fs_yx_fsv16")


@pytest.mark.parametrize(
    ("strategy", "trouble"),
    [
        *((strategies.shapes("b_fs_yx_fsv16"), lambda shape, f=f: shape[1] == f) for f in (15, 16, 17, 49)),
        (FSV16, lambda layout: layout.shape[0] > 1 and layout.shape[2] != layout.shape[3]),
        (FSV16, lambda layout: all(map(int.__ne__, layout.lower, layout.upper))),
        (strategies.paddings("yx"), lambda sides: sides[0] != sides[1]),
        (strategies.dtypes(), lambda dtype: dtype.name == "bin"),
        (strategies.formats(), lambda format: format.swizzle),
        (
            strategies.arrays("f16:bfyx:2x9x3x3"),
            lambda array: np.isnan(array).any() and np.isinf(array).any(),
        ),
        (strategies.cases("lrn", format="byxf", dtype="f16"), lambda case: case.problem.op.size % 2 == 0),
    ],
)
def test_trouble_is_reached(strategy, trouble):
    quick = settings(max_examples=400, phases=[Phase.generate])
    assert trouble(find(strategy, trouble, settings=quick))


def test_special_values():
    bits = set(special_values(F16).view(np.uint16).tolist())
    assert bits >= {0x0000, 0x8000, 0x0001, 0x03FF, 0x7BFF, 0x7C00, 0xFC00, 0x7E00, 0x7C01}
    assert {-(2**63), 2**63 - 1, 0} <= set(special_values(I64).tolist())


@pytest.mark.parametrize(
    "make",
    [
        lambda: strategies.layouts("bfxy_"),
        lambda: strategies.layouts("image_2d_weights_c4_fyx_b", "i8"),
        lambda: strategies.dtypes([]),
        lambda: strategies.cases("lrn", kernel="reorder_general"),
    ],
)
def test_bad_arguments_fail_at_once(make):
    with pytest.raises(Error):
        make()


def test_hypothesis_finds_and_shrinks_a_failing_case_of_a_spec(story):
    def whole_blocks(buffers, layouts):
        kept = layouts["output"].shape[1] // 16 * 16
        places = [layouts[role].offsets()[:, :kept] for role in ("output", "input0")]
        buffers["output"][places[0]] = buffers["input0"][places[1]]

    keys = {"kernel": whole_blocks, "expect": lambda x: x, "input0": {"pad": "x"}, "output": {}}
    case = find(strategies.spec_cases(**keys, sizes={"F": [16, 70]}), lambda case: not run_case(case))
    assert case.sizes["F"] % 16
    assert (case.sizes["B"], case.sizes["Y"], case.sizes["X"], case.layouts["input0"].is_padded) == (
        1,
        1,
        1,
        False,
    )


def test_the_cases_of_a_spec_run_on_a_device_and_obey_a_tight_assume(story):
    @settings(max_examples=4)
    @given(strategies.spec_cases("scale.toml", assume="F % 16 == 0 && X == 7"))
    def test(case):
        assert (case.sizes["F"] % 16, case.sizes["X"]) == (0, 7)
        assert np.array_equal(case.expected["output"], 2 * case.inputs["input0"])
        assert (report := run_case(case)), report

    test()
    with pytest.raises(Error, match="no case fits"):
        strategies.spec_cases("scale.toml", assume="F > 99")
