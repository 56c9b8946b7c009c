// The power function in f32, from IEEE operations alone. reference/elementary.py is its twin, step for step.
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

// exp(high + low) for a `high` that is not NaN: 2^n exp(r), with |r| at most about ln(2) / 2.
INLINE float exp_parts(float high, float low) {
    if (!(fabs(high) < EXP_LIMIT)) high = copysign(EXP_LIMIT, high), low = 0;
    const float n = rint(high * 0x1.715476p0f);
    const float r = fma(-n, LN2_HIGH, high) + fma(-n, LN2_LOW, low);
    float series = fma(fma(1.0f / 5040, r, 1.0f / 720), r, 1.0f / 120);
    series = fma(fma(fma(series, r, 1.0f / 24), r, 1.0f / 6), r, 0.5f);
    const float value = 1 + fma(r * r, series, r);
    // Two factors, since 2^n itself may not be a float.
    const int exponent = (int)n, first = exponent >> 1;
    return value * as_float((first + 127) << 23) * as_float((exponent - first + 127) << 23);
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
