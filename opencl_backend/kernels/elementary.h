// exp, log, tanh and powers in f32, from IEEE operations alone. reference/elementary.py is the twin of this.
// A float2 is the unevaluated sum x + y, which carries about 48 bits.

#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f
#define TWO_THIRDS_HIGH 0x1.555556p-1f
#define TWO_THIRDS_LOW -0x1.555556p-26f
#define SQRT_HALF_BITS 0x3F3504F3
#define EXP_LIMIT 110.0f

INLINE float2 ordered_sum(float larger, float smaller) {
    const float total = larger + smaller;
    return (float2)(total, smaller - (total - larger));
}

// ln(x) for positive finite x: e ln 2 + 2 atanh(s), with x = m 2^e and s = (m - 1) / (m + 1).
INLINE float2 log_parts(float x) {
    const bool subnormal = x < 0x1p-126f;
    const int bits = as_int(subnormal ? x * 0x1p24f : x) - SQRT_HALF_BITS;
    const float e = (bits >> 23) - (subnormal ? 24 : 0);
    const float m = as_float((bits & 0x7FFFFF) + SQRT_HALF_BITS);

    const float above = m - 1, inverse = 1 / (m + 1), s = above * inverse;
    const float s_low = fma(-s, above, fma(-2.0f, s, above)) * inverse;

    const float square = s * s, cube = square * s;
    const float cube_low = fma(3 * square, s_low, fma(fma(s, s, -square), s, fma(square, s, -cube)));
    float series = fma(2.0f / 13, square, 2.0f / 11);
    series = fma(fma(fma(series, square, 2.0f / 9), square, 2.0f / 7), square, 2.0f / 5);
    const float factor_low = fma(series, square, TWO_THIRDS_LOW), tail = cube * TWO_THIRDS_HIGH;
    const float tail_low = fma(cube, factor_low, fma(cube_low, TWO_THIRDS_HIGH, fma(cube, TWO_THIRDS_HIGH, -tail)));

    const float2 head = ordered_sum(2 * s, tail), sum = ordered_sum(e * LN2_HIGH, head.x);
    return ordered_sum(sum.x, fma(e, LN2_LOW, sum.y + (head.y + fma(2.0f, s_low, tail_low))));
}

INLINE float expm1_series(float r) {
    float series = fma(fma(1.0f / 5040, r, 1.0f / 720), r, 1.0f / 120);
    series = fma(fma(fma(series, r, 1.0f / 24), r, 1.0f / 6), r, 0.5f);
    return fma(r * r, series, r);
}

// exp(high + low) for a `high` within EXP_LIMIT: 2^n exp(r), with |r| at most about ln(2) / 2.
INLINE float exp_within(float high, float low) {
    // The addition rounds to a whole number, which its low bits then hold. Conversions are slow on a GPU.
    const float shifted = high * 0x1.715476p0f + 0x1.8p23f, n = shifted - 0x1.8p23f;
    const float r = fma(-n, LN2_HIGH, high) + fma(-n, LN2_LOW, low);
    const float value = 1 + expm1_series(r);
    // Two factors, since 2^n itself may not be a float.
    const int exponent = as_int(shifted) - 0x4B400000, first = exponent >> 1;
    return value * as_float((first + 127) << 23) * as_float((exponent - first + 127) << 23);
}

// The same for any `high` that is not NaN.
INLINE float exp_parts(float high, float low) {
    if (!(fabs(high) < EXP_LIMIT)) high = copysign(EXP_LIMIT, high), low = 0;
    return exp_within(high, low);
}

// base^y within 2 ULP. A negative base gives NaN, unless y is 0.
INLINE float power(float base, float y) {
    if (y == 0) return 1;
    const bool ordinary = base > 0 && base < INFINITY;
    const float x = ordinary ? base : 1;
    float result;
    if (y == -0.75f) {
        result = sqrt(sqrt(x)) / x;
    } else {
        const float2 ln = log_parts(x);
        const float product = y * ln.x;
        result = x == 1 ? x : exp_parts(product, fma(y, ln.y, fma(y, ln.x, -product)));
    }
    const float limit = (base == 0) == (y < 0) ? INFINITY : 0;
    return base >= 0 && y == y ? (ordinary ? result : limit) : NAN;
}

INLINE float our_exp(float x) { return x == x ? exp_parts(x, 0) : x; }

INLINE float our_expm1(float x) { return fabs(x) < 0.34375f ? copysign(expm1_series(x), x) : our_exp(x) - 1; }

INLINE float our_log(float x) {
    const bool ordinary = x > 0 && x < INFINITY;
    const float ln = log_parts(ordinary ? x : 1).x;
    return ordinary ? ln : x == 0 ? -INFINITY : x < 0 ? NAN : x;
}

// For x from 0 to 1. The quotient restores what 1 + x rounds away.
INLINE float our_log1p(float x) {
    const float total = 1 + x;
    return our_log(total) + (x - (total - 1)) / total;
}

INLINE float our_tanh(float x) {
    const float size = fabs(x), square = x * x;
    float series = fma(fma(-0x1.79dd0ep-8f, square, 0x1.532622p-6f), square, -0x1.b86952p-5f);
    series = fma(fma(series, square, 0x1.1108c2p-3f), square, -0x1.55553cp-2f);
    const float small = fma(size * square, series, size), large = 1 - 2 / (our_exp(2 * size) + 1);
    return copysign(size < 0.625f ? small : large, x);
}

// C's pow, for any base. Squares, reciprocals, roots and small whole results are correctly rounded.
INLINE float signed_power(float base, float y) {
    const float size = fabs(base);
    const bool is_whole = trunc(y) == y;
    float result = power(size, y);
    if (is_whole && y > 0 && trunc(size) == size && result < 0x1p21f) result = rint(result);
    result = y == 1 ? size : y == 2 ? size * size : y == -1 ? 1 / size : y == 0.5f ? sqrt(size) : result;
    if (is_whole && trunc(y * 0.5f) != y * 0.5f) result = copysign(result, base);
    return base == 1 ? base : base < 0 && size < INFINITY && !is_whole ? NAN : result;
}

// IEEE's maximumNumber: a NaN is ignored and +0 is above -0, so the order of a fold cannot matter.
INLINE float maximum(float a, float b) { return a == b ? as_float(as_int(a) & as_int(b)) : a > b || b != b ? a : b; }

INLINE float minimum(float a, float b) { return a == b ? as_float(as_int(a) | as_int(b)) : a < b || b != b ? a : b; }

INLINE float round_half_away(float value) {
    const float whole = trunc(value);
    return fabs(value - whole) >= 0.5f ? whole + copysign(1.0f, value) : whole;
}
