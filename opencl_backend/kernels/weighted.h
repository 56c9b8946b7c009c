// What the kernels of fully_connected and convolution share: one step of a sum, and the way out of it.

#include "clref.h"
#include "elementary.h"
#include "real_fours.h"

enum { FUSED_NONE, FUSED_RELU, FUSED_NEGATIVE_SLOPE, FUSED_CLAMP };

// A true f16 fma. The product is exact in f32; rounding the sum to odd there keeps it from rounding twice.
INLINE float half_fma(float a, float b, float c) {
    const float product = a * b, total = product + c, c_part = total - product;
    const float error = (product - (total - c_part)) + (c - c_part);
    int bits = as_int(total);
    if (fabs(error) > 0 && !(bits & 1)) bits += (error > 0) == (total > 0) ? 1 : -1;
    return round_to(TYPE_F16, as_float(bits));
}

// sum + a * b, as the kernel's arithmetic record says. An f16 accumulator is always fused here.
INLINE float add_product(float sum, float a, float b, PARAMS) {
    if (ACCUMULATOR == TYPE_F16) return half_fma(a, b, sum);
    return IS_FUSED ? fma(a, b, sum) : sum + round_to(TYPE(INPUT), a * b);
}

// In the float type `type`. A NaN stays a NaN.
INLINE float activate(int type, float value, PARAMS) {
    if (ACTIVATION == FUSED_NONE) return value;
    if (ACTIVATION == FUSED_RELU) return value < 0 ? 0 : value;
    const float a = round_to(type, ACTIVATION_A), b = round_to(type, ACTIVATION_B);
    if (ACTIVATION == FUSED_NEGATIVE_SLOPE) {
        // clDNN adds max(v, 0), which turns a product of -0 into +0.
        const float product = round_to(type, a * value);
        return value < 0 ? (product == 0 ? 0 : product) : value;
    }
    const float capped = value > b ? b : value;
    return capped < a ? a : capped;
}

// The bias of an output feature, in the input's type. Without a bias it is -0, which changes no sum.
INLINE float bias_of(__global const uchar* bias, index_t feature, PARAMS) {
    return PRESENT(BIAS) ? round_to(TYPE(INPUT), LOAD_REAL(BIAS, bias, AT4(BIAS, 0, feature, 0, 0))) : -0.0f;
}

INLINE float finish_float(float sum, float bias_value, PARAMS) {
    return activate(TYPE(OUTPUT), round_to(TYPE(OUTPUT), sum + bias_value), params);
}

INLINE float weights_factor(__global const uchar* weights_qf, index_t feature, PARAMS) {
    return PRESENT(WEIGHTS_QF) ? ((__global const float*)weights_qf)[AT4(WEIGHTS_QF, 0, feature, 0, 0)] : 1;
}

// Rounds half away from zero, and saturates.
INLINE ulong quantise(float value, PARAMS) {
    return float_to_bits(TYPE(OUTPUT), round_half_away(value));
}

// The running sum of a general kernel, which serves floats and bytes alike.
typedef struct { float real; uint whole; } sum_t;

INLINE void add_term(sum_t* sum, float value, float weight, PARAMS) {
    if (is_float(TYPE(INPUT))) sum->real = add_product(sum->real, value, round_to(TYPE(INPUT), weight), params);
    else sum->whole += (uint)((int)value * (int)weight);
}
