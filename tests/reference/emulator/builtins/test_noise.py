"""A rerun with noise moves each inexact function within its bound, and leaves the exact ones alone."""

import numpy as np
import pytest

from clref.reference.emulator.launching import translated
from clref.reference.emulator.rounding import Noise
from clref.reference.emulator.settings import Settings
from tests.reference.emulator.builtins import computing
from tests.reference.emulator.builtins.computing import sweep_of
from tests.reference.emulator.builtins.sweeping import FLOATS, dtype_of, errors_in_ulps, same_bits


def reruns(family, scalar, width=1, **keys):
    """Each call with its plain result and its moved one."""
    sweep = sweep_of(family, scalar, width)
    plain, moved = sweep.emulated(), sweep.emulated(noise=Noise(1, **{"narrowest_bytes": 2} | keys))
    return [(call, plain[call.text], moved[call.text]) for call in sweep.calls]


def moving(found):
    return {call.text for call, plain, moved in found if not same_bits(plain, moved).all()}


@pytest.mark.parametrize("scalar", FLOATS)
def test_each_inexact_function_moves_as_far_as_its_bound_and_keeps_zeros_signs_and_finiteness(scalar):
    for call, plain, moved in reruns(computing.inexact_maths, scalar):
        farthest = errors_in_ulps(call._replace(scale=None), plain, moved).max()
        bound = call.ulps
        if call.function.startswith("lgamma") and call.ulps:
            bound = 16
        if call.function == "sqrt":
            bound = 3
        if scalar == "half" and bound:
            bound = 2
        # Both results are rounded, which adds up to one ULP.
        assert 0.9 * bound <= farthest <= (bound and bound + 1), call.text
        stays = (plain == 0) | ~np.isfinite(plain)
        assert same_bits(plain, moved)[stays].all(), call.text
        assert (np.isfinite(moved) & (np.sign(moved) == np.sign(plain)))[~stays].all(), call.text


@pytest.mark.parametrize("scalar", FLOATS)
def test_of_the_correctly_rounded_functions_only_those_with_arithmetic_move(scalar):
    found = reruns(computing.exact_maths, scalar)
    assert moving(found) == {"fdim(x, y)", "fma(x, y, z)"}
    assert max(errors_in_ulps(*each).max() for each in found) <= 2


@pytest.mark.parametrize("scalar", FLOATS)
def test_sums_of_products_move_within_their_bounds(scalar):
    found = reruns(computing.products, scalar, 3)
    assert moving(found) == {call.text for call, _, _ in found}
    for call, plain, moved in found:
        # Noise errs by 1.5 ULP in each step, where a correctly rounded one errs by 0.5.
        farthest = errors_in_ulps(call, plain, moved)[np.broadcast_to(call.domain, plain.shape)].max()
        assert farthest <= 3 * call.ulps, call.text


def test_integer_functions_stay():
    assert moving(reruns(computing.integers, "int")) == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scalar", "keys", "targets"),
    [("int", {}, ["float"]), ("int", {"moves_conversions": False}, []), ("double", {}, ["float"])],
)
def test_only_conversions_that_round_to_the_nearest_float_move(scalar, keys, targets):
    expected = {f"convert_{target}{rounding}(x)" for target in targets for rounding in ("", "_rte")}
    assert moving(reruns(computing.conversions, scalar, **keys)) == expected


def test_a_type_narrower_than_the_tensors_stays():
    assert moving(reruns(computing.inexact_maths, "half", narrowest_bytes=4)) == set()


def results_of(emulate, expression, value, scalar="float", **settings):
    dtype = dtype_of(scalar)
    text = f"""kernel void k(global {scalar} *in, global {scalar} *out) {{
        {scalar} x = in[get_global_id(0)]; out[get_global_id(0)] = {expression}; }}"""
    arrays = {"given": np.full(64, value, dtype), "out": np.zeros(64, dtype)}
    return set(emulate(text, 64, 8, settings=Settings(**settings), **arrays).out.tolist())


@pytest.mark.parametrize(
    ("expression", "value", "exact"),
    [
        *(("sqrt(x)", 9, 3), ("exp(x)", 0, 1), ("cos(x)", 0, 1), ("log2(x)", 8, 3), ("pow(x, 2)", 3, 9)),
        *(("mad(x, x, x)", 3, 12), ("length((float2)(x, 4))", 3, 5), ("work_group_reduce_add(x)", 3, 24)),
    ],
)
def test_a_result_that_fits_its_type_stays(emulate, expression, value, exact):
    assert results_of(emulate, expression, value, noise=Noise(1)) == {exact}
    assert len(results_of(emulate, expression, value, noise=Noise(1, moves_exact=True))) > 1


@pytest.mark.parametrize("expression", ["tanh(x)", "exp(1 / x / x / x / x / x / x / x / x)", "erf(x)"])
def test_an_irrational_result_moves_even_where_it_rounds_to_one_in_double(emulate, expression):
    assert len(results_of(emulate, expression, 1024, noise=Noise(1))) > 1


@pytest.mark.parametrize(
    "expression",
    [
        "x * x - 1",
        "mad(x, x, -1)",
        "mix(-1, x - 1, x)",
        "dot((float2)(1, x), (float2)(-1, x))",
        "cross((float3)(0, x, 1), (float3)(0, 1, x)).x",
    ],
)
def test_a_kernel_that_fusing_changes_is_known_to_be_fusable(emulate, make_program, expression):
    separate, fused = (results_of(emulate, expression, 1 + 2**-13, is_fused=each) for each in (False, True))
    program, _ = make_program(f"kernel void k(float x) {{ {expression}; }}", {"x": np.float32(1)}, 1)
    assert separate != fused
    assert translated(program, Settings()).has_fusable
