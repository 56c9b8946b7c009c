"""In half, exp overflows from 11.1 on. A sigmoid survives that, and other formulas do not."""

import numpy as np
import pytest

from clref import verify


def silu(x):
    return x / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("expression", "truth", "verdict"),
    [
        ("x / (1 + exp(-x)) * y", lambda x, y: silu(x) * y, "pass"),
        ("x / (1 + exp2(-x * M_LOG2E_H)) * y", lambda x, y: silu(x) * y, "pass"),
        ("x < -8 ? 0 : x / (1 + exp(-x)) * y", lambda x, y: silu(x) * y, "fail"),
        ("x * exp(x) / (1 + exp(x)) * y", lambda x, y: silu(x) * y, "fail"),
        ("log1p(exp(x)) * y", lambda x, y: np.logaddexp(0, x) * y, "fail"),
        ("1 / (1 + exp(y) / exp(x))", lambda x, y: 1 / (1 + np.exp(y - x)), "fail"),
    ],
)
def test_only_a_harmless_overflow_passes(tmp_path, expression, truth, verdict):
    (tmp_path / "k.cl").write_text(
        f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global const half *a, global const half *b, global half *out) {{
            const half x = a[get_global_id(0)], y = b[get_global_id(0)];
            out[get_global_id(0)] = {expression};
        }}"""
    )
    summary = verify(
        source=tmp_path / "k.cl",
        args=["input0", "input1", "output"],
        global_size="X",
        expect=lambda x, y: truth(x.astype(float), y.astype(float)),
        sizes={"X": 256},
        **{name: {"dtype": "f16", "shape": "X"} for name in ("input0", "input1", "output")},
        device="emulator",
        examples=1,
        shrink=0,
        jobs=1,
        save_to=None,
    )
    assert summary.verdict == verdict
