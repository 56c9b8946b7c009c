"""Kernels that are Python callables. They need no build, so the report's logic is tested through them."""

import functools
import itertools
import os
import sys

import numpy as np
import pytest

from clref.conformance.core import archive
from clref.conformance.core.assertion import assert_buffers_equal
from clref.conformance.verify.runner import verify
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.reference.packing import pack

BLOCKED = {"format": "b_fs_yx_fsv16", "pad": "yx"}


def copy(buffers, layouts):
    buffers["output"][layouts["output"].offsets()] = buffers["input0"][layouts["input0"].offsets()]


def dies(buffers, layouts):
    os._exit(7)


def run(kernel, **keys):
    return verify(
        **{"kernel": kernel, "expect": lambda x: x, "input0": BLOCKED, "output": BLOCKED, "save_to": None}
        | keys
    )


def details(kernel, **keys):
    (failure,) = run(kernel, **keys).total.failures
    return failure.details


def spoiled(condition):
    def kernel(buffers, layouts):
        copy(buffers, layouts)
        buffers["output"][layouts["output"].offset()] += 0.5 * condition(
            *layouts["output"].shape, layouts["input0"]
        )

    return kernel


def test_a_top_level_function_runs_in_a_worker():
    run(copy, examples=3, jobs=1).assert_passed()
    assert details(dies, examples=1, shrink=0)["error"] == "crashed: the process died (exit status 7)"


def test_a_closure_says_that_it_ran_unprotected():
    assert any(
        "crashes and hangs" in each
        for each in run(lambda *args: copy(*args), examples=1).to_json()["not_checked"]
    )


def test_an_exception_is_a_failure_with_its_line():
    assert "IndexError at " in details(lambda buffers, layouts: buffers["output"][10**9], examples=1)["error"]
    assert "SystemExit at " in details(lambda buffers, layouts: sys.exit(0), examples=1)["error"]


@pytest.mark.parametrize(
    ("condition", "text", "smallest"),
    [
        (lambda b, f, y, x, layout: f % 16 != 0, "F % 16 != 0", (1, 1, 1, 1)),
        (lambda b, f, y, x, layout: f > 32, "F > 32", (1, 33, 1, 1)),
        (lambda b, f, y, x, layout: b > 1 and f > 16, "B > 1 and F > 16", (2, 17, 1, 1)),
        (lambda b, f, y, x, layout: layout.lower[3] > 0, "input0 has lower padding on x", (1, 1, 1, 1)),
    ],
)
def test_the_condition_and_the_smallest_case(condition, text, smallest):
    found = details(spoiled(condition))
    assert (found["condition"], tuple(found["sizes"].values()), found["cause"]) == (
        text,
        smallest,
        "unexplained",
    )


def test_no_condition_is_made_up():
    assert (
        details(spoiled(lambda b, f, y, x, layout: (7 * b + 11 * f + 13 * y + 17 * x) % 5 < 2))["condition"]
        is None
    )


def test_a_result_that_varies():
    turns = itertools.count()
    found = details(spoiled(lambda *shape: next(turns) % 3 == 0), examples=2, shrink=0)
    assert found["cause"] == "race or device assumption"
    assert "identical runs differ" in found["depends_on"][0]


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({}, "fail"),
        ({"lanes": "zero"}, "fail"),
        ({"fill": 0}, "fail"),
        ({"lanes": "zero", "fill": 0}, "pass"),
    ],
)
def test_a_kernel_may_rely_only_on_what_the_spec_promises(keys, verdict):
    def total(buffers, layouts):
        buffers["output"][0] = buffers["input0"].sum()

    summary = run(total, expect=np.sum, input0=BLOCKED | keys, output={"shape": "1"}, examples=3, shrink=0)
    assert summary.verdict == verdict


@pytest.mark.parametrize(("ulp", "verdict"), [(1, "fail"), (2, "pass")])
def test_ulp_is_a_hard_limit(ulp, verdict):
    def off_by_two(buffers, layouts):
        buffers["output"].view("i4")[:] = buffers["input0"].view("i4") + 2

    assert run(off_by_two, input0={}, output={}, ulp=ulp, examples=2, shrink=0).verdict == verdict


@pytest.mark.parametrize(("dtype", "values"), [("f16", "exact"), ("f32", "any")])
def test_the_order_of_a_sum_never_accuses(dtype, values):
    def backwards(buffers, layouts):
        rows = buffers["input0"].reshape(layouts["input0"].shape[0], -1)[:, ::-1]
        buffers["output"][:] = np.add.accumulate(rows, axis=1)[:, -1] + 0

    tensors = {"input0": {"dtype": dtype}, "output": {"shape": "B"}}
    run(
        backwards, expect=lambda x: x.astype("f8").sum((1, 2, 3)), values=values, examples=12, **tensors
    ).assert_passed()


def summing(total):
    def kernel(buffers, layouts):
        rows = np.moveaxis(buffers["input0"][layouts["input0"].offsets()], 1, 0)
        buffers["output"][:] = total(rows).ravel()

    return kernel


def descending(rows, dtype=np.float32):
    return functools.reduce(lambda total, row: total + row.astype(dtype), rows[::-1], dtype(0))


SPELLINGS = {
    "method": {"expect": lambda x: x.sum(1)},
    "asarray": {"expect": lambda x: np.asarray(x).sum(1)},
    "wide": {"expect": lambda x: x.astype("f8").sum(1).astype("f4")},
    "loop": {"expect": lambda x: sum(x[:, f] for f in range(x.shape[1]))},
    "op": {"expect": None, "op": "reduce", "params": {"mode": "sum", "axes": "f"}},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("total", "verdict"),
    [
        (descending, "pass"),
        (lambda rows: descending(rows, np.float16), "fail"),
        (lambda rows: descending(np.where(np.isnan(rows), 0, rows)), "fail"),
        (lambda rows: descending(np.where(np.abs(rows) < 0.01, 0, rows)), "fail"),
    ],
)
def test_a_verdict_does_not_depend_on_how_the_truth_is_spelt(spelling, total, verdict):
    keys = {"input0": {}, "output": {"shape": "B, 1, Y, X"}, "values": "any", "examples": 8, "shrink": 0}
    summary = run(summing(total), **keys | SPELLINGS[spelling])
    assert summary.verdict == verdict, summary.total.failures[0].text


def l2_normalised(rows, total):
    return rows / np.sqrt(total(rows * rows).astype("f4") + 1)


def softmax(rows, total):
    return np.exp(rows) / total(np.exp(rows))


def along_features(formula, dtype):
    """A kernel that adds in descending order and in this type, and its truth."""

    def kernel(buffers, layouts):
        rows = np.moveaxis(buffers["input0"][layouts["input0"].offsets()], 1, 0)
        with np.errstate(all="ignore"):
            result = formula(rows, lambda terms: descending(terms, dtype))
        buffers["output"][layouts["output"].offsets()] = np.moveaxis(result, 0, 1)

    def truth(x):
        rows = np.moveaxis(x.astype("f8"), 1, 0)
        return np.moveaxis(formula(rows, lambda terms: terms.sum(0)), 0, 1)

    return {"kernel": kernel, "expect": truth, "output": {}, "ulp": 4, "shrink": 0}


@pytest.mark.parametrize(
    ("formula", "features", "verdict"),
    [
        (l2_normalised, 400, "pass"),
        (lambda rows, total: np.broadcast_to(total(rows) / 900, rows.shape), 900, "pass"),
        (softmax, 100, "fail"),
    ],
)
def test_a_sum_that_an_f16_result_hides_stays_exact_but_can_overflow(formula, features, verdict):
    keys = {"input0": {"dtype": "f16"}, "sizes": {"F": features}, "examples": 2, "values": "exact"}
    assert run(**along_features(formula, np.float16), **keys).verdict == verdict


def test_a_sum_of_one_square_may_overflow_as_a_longer_one_may():
    keys = {"input0": {}, "values": "any", "sizes": {"F": [1, 2], "X": 9, "Y": 9}, "examples": 8}
    run(**along_features(l2_normalised, np.float32), **keys).assert_passed()


def test_subnormal_products_that_are_flushed_are_no_matter_of_order():
    def flushing(rows):
        with np.errstate(all="ignore"):
            return descending(np.where(rows * rows < 2.0**-126, 0, rows * rows))

    keys = {"input0": {}, "output": {"shape": "B, 1, Y, X"}, "values": "any", "sizes": {"F": 9}, "shrink": 0}
    assert run(summing(flushing), expect=lambda x: (x * x).sum(1), examples=2, **keys).verdict == "fail"


def test_a_maximum_gets_no_room_for_the_order_of_a_sum():
    def nearly(rows):
        return np.where(rows.max(0) % 1 > 0, np.nextafter(rows.max(0), np.inf), rows.max(0))

    keys = {"input0": {}, "output": {"shape": "B, 1, Y, X"}, "values": "any", "sizes": {"F": 5}, "shrink": 0}
    assert run(summing(nearly), expect=lambda x: x.max(1), examples=2, **keys).verdict == "fail"


def test_the_values_of_a_failure_are_shrunk(tmp_path):
    def forgets_signs(rows):
        return rows.sum(0) - 2 * np.minimum(rows[5], 0)

    keys = {"input0": {}, "output": {"shape": "B, 1, Y, X"}, "sizes": {"F": 20}, "save_to": tmp_path}
    (failure,) = run(summing(forgets_signs), expect=lambda x: x.sum(1), examples=2, **keys).total.failures
    saved = archive.load(failure.saved).case(None).inputs["input0"].ravel()
    assert np.flatnonzero(saved).tolist() == [5]
    assert f"input0 was simplified to zeros, except for {saved[5]} at b=0 f=5 y=0 x=0" in failure.text


def test_values_that_have_no_part_in_a_failure_stay(tmp_path):
    (failure,) = run(lambda *args: None, sizes={"F": 20}, examples=2, save_to=tmp_path).total.failures
    assert np.count_nonzero(archive.load(failure.saved).case(None).inputs["input0"]) > 10


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"expect": lambda x: x[:, :1]}, "set shape in"),
        ({"expect": lambda x: x + 0.5, "output": {"dtype": "i8"}}, "which is no i8"),
        ({"expect": lambda x: x.nonsense}, "expect raised AttributeError at .*test_callables.py"),
        ({"expect": lambda x: None}, "must return one numeric array"),
    ],
)
def test_a_bad_reference_is_bad_input(keys, message):
    with pytest.raises(InputError, match=message):
        run(lambda *args: None, examples=1, **keys)


def test_shards_are_disjoint_and_complete():
    whole, *parts = (
        run(lambda *args: copy(*args), examples=9, shard=shard).to_json()["cases"]
        for shard in [(1, 1), (1, 2), (2, 2)]
    )
    assert sorted(whole) == sorted(parts[0] + parts[1])
    assert len(set(whole)) == 9


def test_buffers_are_compared_by_layout():
    layout = Layout.parse("f32:b_fs_yx_fsv16:1x17x1x1:x=0+1")
    values = np.ones(layout.shape, np.float32)
    buffer = pack(values, layout).view("f4")
    buffer[layout.offset(f=16) + 1] = 5
    assert_buffers_equal(buffer, values, layout)
    with pytest.raises(AssertionError, match="written in spare lanes, at b=0 f=17"):
        assert_buffers_equal(buffer, values, layout, lanes="zero")
    buffer[layout.offset(x=1)] = 5
    with pytest.raises(AssertionError, match="written in padding"):
        assert_buffers_equal(buffer.tobytes(), pack(values, layout), layout)
