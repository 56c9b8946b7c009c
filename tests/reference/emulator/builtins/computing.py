"""Sweeps of the built-in functions whose results depend on their arguments alone.

The bounds and domains are written from the OpenCL C specification, and not taken from the emulator.
"""

import itertools

import numpy as np

from tests.reference.emulator.builtins.sweeping import (
    FLOATS,
    INTEGERS,
    INTEL,
    ROUNDINGS,
    Call,
    Sweep,
    drawn,
    dtype_of,
    edges,
    mixed,
    runtimes_for,
    vector,
)

ITEMS = 5632
_SIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}
_ULPS = {
    2: "cbrt degrees log1p radians rsqrt",
    3: "exp exp2 exp10 expm1 log log2 log10 sqrt",
    4: "acos acosh asin asinh cos cosh cospi hypot sin sinh sinpi",
    5: "acospi asinpi atan atanh atanpi tan tanh",
    6: "atan2 atan2pi tanpi",
    16: "erf erfc pow pown powr rootn tgamma",
}
_HALF_ULPS = {"rsqrt": 1, "sqrt": 1.5, "tan": 2.5}
_ARGUMENTS = dict.fromkeys(("atan2", "atan2pi", "hypot", "pow", "powr", "divide"), "x, y")
_ARGUMENTS |= dict.fromkeys(("pown", "rootn"), "x, n")
_QUICK = "cos divide exp exp2 exp10 log log2 log10 powr recip rsqrt sin sqrt tan"


def operands_of(scalar, width):
    """x and y make every pair of edge values. A vector's components are the scalars of the next items."""
    special, count = edges(scalar), ITEMS + width - 1
    pairs = np.array(list(itertools.product(special, repeat=2)), special.dtype).T
    x, y = (np.concatenate([pairs[each], drawn(scalar, count, each)])[:count] for each in (0, 1))
    assert len(special) ** 2 < ITEMS - 500
    z = np.random.default_rng(0).permutation(np.resize(mixed(scalar, 512, 2), count))
    if scalar in FLOATS:
        with np.errstate(all="ignore"):
            # These leave only the product's rounding error.
            z[::5] = -(x * y)[::5]
    exponents = np.concatenate(
        [np.arange(-5, 6), [24, -24, 149, -149, 270, 1074, -1074, -(2**31), 2**31 - 1]]
    )
    n = np.resize(exponents, count).astype(np.int32)
    return {"x": x, "y": y, "z": z, "n": n, "c": mixed(_SIGNED[x.itemsize], count, 3)}


class Operands:
    """Also `s` and `t`, the first components of y and z, for the overloads that mix vectors and scalars."""

    def __init__(self, scalar, width):
        self.scalar, self.width, self.signed = scalar, width, _SIGNED[dtype_of(scalar).itemsize]
        self._arrays = operands_of(scalar, width)
        self._rows = {
            name: np.lib.stride_tricks.sliding_window_view(each, width) for name, each in self._arrays.items()
        }
        self.x, self.y, self.z, self.n = (self._rows[name] for name in "xyzn")
        self.s, self.t = self.y[:, :1], self.z[:, :1]

    def call(self, text, scalar=None, **keys):
        return Call(text, scalar or self.scalar, **{"width": self.width} | keys)

    def sweep(self, calls, setup="", runtimes=None):
        width, lines = self.width, [f"const {self.scalar} s = ys[i], t = zs[i];"]
        for name, scalar in zip("xyznc", [self.scalar] * 3 + ["int", self.signed], strict=True):
            value = f"vload{width}(0, {name}s + i)" if width > 1 else f"{name}s[i]"
            lines.append(f"const {vector(scalar, width)} {name} = {value};")
        return Sweep(
            vector(self.scalar, width),
            calls,
            {f"{name}s": each for name, each in self._arrays.items()},
            "\n".join([*lines, setup]),
            size=(ITEMS,),
            runtimes=runtimes or runtimes_for(self.scalar, *(each.scalar for each in calls)),
            operands=self._rows | {name: np.broadcast_to(getattr(self, name), self.x.shape) for name in "st"},
        )


def conversions(on, targets=(*INTEGERS, "float", "double")):
    calls = []
    for target, saturation, rounding in itertools.product(targets, ("", "_sat"), ROUNDINGS):
        domain = True
        if target in FLOATS and saturation:
            continue
        if on.scalar in FLOATS and target in INTEGERS and not saturation:
            whole = {"_rte": np.rint, "_rtp": np.ceil, "_rtn": np.floor}.get(rounding, np.trunc)(
                on.x.astype("f8")
            )
            limits = np.iinfo(dtype_of(target))
            domain = (whole >= limits.min) & (whole < float(limits.max + 1))
        calls.append(
            on.call(f"convert_{vector(target, on.width)}{saturation}{rounding}(x)", target, domain=domain)
        )
    return on.sweep(calls)


def conversions_to_half(on):
    return conversions(on, ("half",))


def integers(on):
    unsigned, size = f"u{on.signed}", on.x.itemsize
    names = "add_sat sub_sat hadd rhadd min max mul_hi rotate"
    calls = [on.call(f"{name}(x)") for name in ("clz", "ctz", "popcount")]
    calls += [on.call(f"{name}(x, y)") for name in names.split()]
    calls += [on.call(text) for text in ("min(x, s)", "max(x, s)", "mad_hi(x, y, z)", "mad_sat(x, y, z)")]
    calls += [on.call("abs(x)", unsigned), on.call("abs_diff(x, y)", unsigned)]
    calls += [on.call("clamp(x, y, z)", domain=on.y <= on.z), on.call("clamp(x, s, t)", domain=on.s <= on.t)]
    if size < 8:
        wider = on.scalar.replace(on.signed, _SIGNED[2 * size])
        calls.append(on.call(f"upsample(x, as_{vector(unsigned, on.width)}(y))", wider))
    if size == 4:
        calls += [on.call("mul24(x >> 8, y >> 8)"), on.call("mad24(x >> 8, y >> 8, z)")]
    if on.scalar == on.signed:
        calls += [on.call(f"{name}(x)", "int", width=1) for name in ("any", "all")]
    return on.sweep(calls + _picks(on))


def _picks(on):
    unsigned, width = f"u{on.signed}", on.width
    calls = [on.call("bitselect(x, y, z)"), on.call("select(x, y, c)")]
    calls.append(on.call(f"select(x, y, as_{vector(unsigned, width)}(c))"))
    # Intel's runtime cannot link the shuffles of halves.
    if width in (1, 3) or on.scalar == "half":
        return calls
    for count in (2, 4, 8, 16):
        mask = f"vload{count}(0, (global {unsigned} *)cs + i / 2)"
        calls += [on.call(text, width=count) for text in (f"shuffle(x, {mask})", f"shuffle2(x, y, {mask})")]
    return calls


def exact_maths(on):
    kind, whole = vector(on.scalar, on.width), vector("int", on.width)
    calls = [
        on.call(f"{name}(x)") for name in ["ceil", "fabs", "floor", "logb", "rint", "round", "sign", "trunc"]
    ]
    names = "copysign fdim fmax fmin fmod maxmag minmag nextafter remainder step"
    calls += [on.call(f"{name}(x, y)") for name in names.split()]
    texts = ["fmax(x, s)", "fmin(x, s)", "step(s, x)", "ldexp(x, n)", "fma(x, y, z)"]
    if on.scalar != "half" or on.width == 1:
        # Intel's runtime cannot link that overload.
        texts.append("ldexp(x, ns[i])")
    calls += [*map(on.call, texts), on.call("ilogb(x)", "int")]
    calls.append(on.call(f"nan(as_{vector('u' + on.signed, on.width)}(c))"))
    for name, other in itertools.product(("min", "max"), "ys"):
        calls.append(
            on.call(f"{name}(x, {other})", domain=np.isfinite(on.x) & np.isfinite(getattr(on, other)))
        )
    calls += [on.call("clamp(x, y, z)", domain=on.y <= on.z), on.call("clamp(x, s, t)", domain=on.s <= on.t)]
    for text in ("fract(x, &part)", "modf(x, &part)"):
        calls += [on.call(text), on.call(f"({text}, part)")]
    for text in ("frexp(x, &count)", "remquo(x, y, &count)"):
        calls += [
            on.call(text),
            on.call(f"({text}, count % 128)" if "y" in text else f"({text}, count)", "int"),
        ]
    truth = on.signed if on.width > 1 else "int"
    calls += [on.call(f"{name}(x)", truth) for name in ["isfinite", "isinf", "isnan", "isnormal", "signbit"]]
    names = "equal notequal greater greaterequal less lessequal lessgreater ordered unordered"
    calls += [on.call(f"is{name}(x, y)", truth) for name in names.split()]
    return on.sweep(calls + _picks(on), f"{kind} part; {whole} count;")


def inexact_maths(on):
    bounds = {name: ulps for ulps, names in _ULPS.items() for name in names.split()}
    if on.scalar == "half":
        bounds = {name: _HALF_ULPS.get(name, 4 if ulps == 16 else 2) for name, ulps in bounds.items()}
    if on.scalar == "double":
        bounds["sqrt"] = 0.5
    calls = [on.call(f"{name}({_ARGUMENTS.get(name, 'x')})", ulps=ulps) for name, ulps in bounds.items()]
    calls += [on.call(text, ulps=bounds["sin"]) for text in ("sincos(x, &part)", "(sincos(x, &part), part)")]
    # OpenCL sets no bound for lgamma. Its terms, which cancel near its zeros, are about this large.
    terms = np.nan_to_num((abs(on.x) + 1) * (abs(np.log(abs(on.x))) + 2))
    calls += [on.call(text, ulps=4, scale=terms) for text in ("lgamma(x)", "lgamma_r(x, &count)")]
    calls.append(on.call("(lgamma_r(x, &count), count)", "int", domain=np.isfinite(on.x)))
    for name in _QUICK.split() if on.scalar == "float" else ():
        arguments = _ARGUMENTS.get(name, "x")
        domain = {"powr": on.x >= 0, **dict.fromkeys(("sin", "cos", "tan"), abs(on.x) <= 2**16)}.get(
            name, True
        )
        calls.append(on.call(f"half_{name}({arguments})", ulps=8192, domain=domain))
        # OpenCL promises nothing of these, so they are only asked for ordinary values.
        is_ordinary = (
            (on.x > 0.1) & (on.x < 1.4) & (abs(on.y) > 0.1) & (abs(on.y) < 9) & (abs(on.x - 1) > 0.1)
        )
        calls.append(on.call(f"native_{name}({arguments})", ulps=8192, domain=is_ordinary))
    return on.sweep(calls, f"{vector(on.scalar, on.width)} part; {vector('int', on.width)} count;")


def products(on):
    """Where no step can overflow, the bound of a sum of products is in ULPs of the largest product."""
    width, largest = on.width, np.sqrt(np.finfo(on.x.dtype).max) / 4
    x, y, z, s, t = (np.where(abs(each) < largest, each, np.nan) for each in (on.x, on.y, on.z, on.s, on.t))

    def summed(text, ulps, scale, domain=True, **keys):
        return on.call(text, ulps=ulps, scale=scale, domain=domain & np.isfinite(scale), **keys)

    calls = [summed("mad(x, y, z)", 2, abs(x * y) + abs(z)), summed("x * y + z", 2, abs(x * y) + abs(z))]
    for name, share in (("z", z), ("t", t)):
        calls.append(summed(f"mix(x, y, {name})", 4, abs(x) + abs(y), (share >= 0) & (share <= 1)))
    for names, low, high in (("y, z", y, z), ("s, t", s, t)):
        calls.append(summed(f"smoothstep({names}, x)", 8, 1 + 0 * x, low < high))
    if width > 4:
        return on.sweep(calls)
    square = np.maximum(abs(x), abs(y)).max(axis=1, keepdims=True) ** 2
    # An epsilon of a number is up to two of its ULPs.
    calls.append(summed("dot(x, y)", 2 * (2 * width - 1), square, width=1))
    if (on.scalar, width) == ("half", 1):
        # Intel's runtime cannot link this overload. It is one product.
        calls[-1] = calls[-1]._replace(text="dot((half2)(x, 0), (half2)(y, 0))")
    if width > 2:
        calls.append(summed("cross(x, y)", 2 * 3, square))
    calls.append(on.call("length(x)", ulps=2.75 + width / 2, width=1))
    calls.append(on.call("distance(x, y)", ulps=2.5 + 2 * width, width=1))
    calls.append(on.call("normalize(x)", ulps=2 + width))
    if on.scalar == "float":
        is_ordinary = [abs(np.log2(abs(each).max(axis=1, keepdims=True) + 1e-30)) < 60 for each in (x, x - y)]
        calls.append(on.call("fast_length(x)", ulps=8191.5 + width, width=1, domain=is_ordinary[0]))
        calls.append(on.call("fast_distance(x, y)", ulps=8191.5 + 2 * width, width=1, domain=is_ordinary[1]))
        calls.append(on.call("fast_normalize(x)", ulps=8192 + width, domain=is_ordinary[0]))
    return on.sweep(calls)


def dot_products(on):
    calls = []
    for signs in ("uu", "ss", "us", "su"):
        result = "uint" if signs == "uu" else "int"
        packed = f"_4x8packed_{signs}_{result}(x, y"
        first, second = ("as_uchar4" if each == "u" else "as_char4" for each in signs)
        for rest in (packed, f"({first}(x), {second}(y)"):
            calls += [on.call(f"dot{rest})", result), on.call(f"dot_acc_sat{rest}, as_{result}(z))", result)]
    return on.sweep(calls, runtimes=INTEL)


WIDTHS = (1, 2, 3, 4, 8, 16)
# Builds are slow, and these families treat all widths alike. So each type has its scalar and one vector.
_ONE_VECTOR = dict(zip((*INTEGERS, *FLOATS), (4, 16, 3, 8, 4, 2, 3, 16, 8, 3, 2), strict=True))
COMPUTING = [
    *(
        (family, scalar, width)
        for family in (conversions, conversions_to_half, integers)
        for scalar in (INTEGERS if family is integers else _ONE_VECTOR)
        for width in (1, _ONE_VECTOR[scalar])
    ),
    *itertools.product((exact_maths, inexact_maths, products), FLOATS, WIDTHS),
    (dot_products, "uint", 1),
]
"""The arguments of `sweep_of`."""


def sweep_of(family, scalar, width):
    with np.errstate(all="ignore"):
        return family(Operands(scalar, width))
