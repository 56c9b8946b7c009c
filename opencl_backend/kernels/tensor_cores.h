// One step of Hopper's tensor cores, twice: as the instruction, and as its rule in integer arithmetic.
// Factors are bits of f16, or of bf16 if `is_bfloat`.

#if HAS_TENSOR_CORES
#define MMA(type)                                                                       \
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32"      \
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                     : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                           \
                     : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))

// The 32 lanes of a warp add a 16 x 16 times a 16 x 8 matrix to their sums. With r = lane / 4 and
// p = 2 * (lane % 4), a lane holds pairs: of `a` at (r, p), (r + 8, p), (r, p + 8) and (r + 8, p + 8); of `b`,
// by column and term, at (r, p) and (r, p + 8); and of `sums` at (r, p) and (r + 8, p).
static inline __attribute__((always_inline)) float4 warp_step(bool is_bfloat, uint4 a, uint2 b, float4 sums) {
    float c0 = sums.x, c1 = sums.y, c2 = sums.z, c3 = sums.w;
    if (is_bfloat) MMA("bf16");
    else MMA("f16");
    return (float4)(c0, c1, c2, c3);
}
#endif

#define FOLD8(f, v) f(f(f(v.s0, v.s1), f(v.s2, v.s3)), f(f(v.s4, v.s5), f(v.s6, v.s7)))
#define PLUS(a, b) ((a) + (b))

// units * 2^power, cut toward zero to f32. From 2^128 on it is infinite, and a zero is +0.
static float cut_to_float(long units, int power) {
    const ulong size = abs(units);
    const int exponent = max(63 - (int)clz(size) + power, -126), shift = exponent - 23 - power;
    const uint significand = shift < 0 ? size << -shift : size >> shift;
    const uint bits = exponent > 127 ? 0x7F800000u : ((uint)(exponent + 126) << 23) + significand;
    return significand == 0 ? 0 : as_float(bits | (units < 0 ? 0x80000000u : 0));
}

// `sum` plus the products of 16 pairs of factors.
static __attribute__((noinline)) float portable_step(bool is_bfloat, const ushort* left, const ushort* right, float sum) {
    const int fraction = is_bfloat ? 7 : 10, bias = is_bfloat ? 127 : 15, one = 1 << fraction, infinity = 0x8000 - one;
    const int16 a_bits = convert_int16(vload16(0, left)), b_bits = convert_int16(vload16(0, right));
    const int16 a = a_bits & 0x7FFF, b = b_bits & 0x7FFF, is_negative = (a_bits ^ b_bits) >= 0x8000;

    const int16 larger = max(a, b), is_zero = min(a, b) == 0;
    if (any(larger >= infinity) || !isfinite(sum)) {
        const int16 is_infinite = larger == infinity;
        if (any((larger > infinity) | (is_infinite & is_zero))) return NAN;
        return sum + (any(is_infinite & is_negative) ? -INFINITY : 0) + (any(is_infinite & ~is_negative) ? INFINITY : 0);
    }

    // A term is its size times 2^(its exponent - 25). A subnormal has the field 1, and no leading one.
    const int16 a_field = max(a >> fraction, 1), b_field = max(b >> fraction, 1);
    const int16 sizes = (a - (a_field - 1) * one) * (b - (b_field - 1) * one) << (25 - 2 * fraction);
    const int16 exponents = select(a_field + b_field - 2 * bias, (int16)-133, is_zero);
    const int c = as_int(sum) & 0x7FFFFFFF, c_field = max(c >> 23, 1);
    const int c_size = (c - ((c_field - 1) << 23)) << 2, c_exponent = c == 0 ? -133 : c_field - 127;

    const int8 halved = max(exponents.lo, exponents.hi);
    const int largest = max(FOLD8(max, halved), c_exponent);
    const int16 cut = sizes >> min(largest - exponents, (int16)31), terms = select(cut, -cut, is_negative);
    const long8 pairs = convert_long8(terms.lo + terms.hi);
    const int c_cut = c_size >> min(largest - c_exponent, 31);
    return cut_to_float(FOLD8(PLUS, pairs) + (as_int(sum) < 0 ? -c_cut : c_cut), largest - 25);
}
