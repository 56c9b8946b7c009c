// The activation functions, in f32. `type` is the tensor's, to which the caller has rounded a and b.

#include "clref.h"
#include "elementary.h"

enum {
    RELU, CLAMP, ABS, NEGATIVE, NEGATION, SIGN,
    RELU_NEGATIVE_SLOPE, LINEAR, HARD_SIGMOID, SQUARE, SQRT, RECIPROCAL, FLOOR, CEIL,
    SOFTSIGN, LOG, POW, EXP, SIGMOID, TANH, ELU, SELU, SOFTPLUS
};

INLINE float between(float x, float low, float high) {
    const float capped = x > high ? high : x;
    return capped < low ? low : capped;
}

INLINE float activate_real(int function, int type, float x, float a, float b) {
    switch (function) {
        case RELU: return x < 0 ? 0 : x;
        case CLAMP: return between(x, a, b);
        case ABS: return fabs(x);
        case NEGATIVE: return as_float(as_uint(x) ^ 0x80000000u);
        case NEGATION: return x == 0;
        case SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
        case RELU_NEGATIVE_SLOPE: {
            // As in the fused activation, a product that rounds to -0 becomes +0.
            const float product = a * x;
            return x < 0 ? (fabs(product) <= (type == TYPE_F16 ? 0x1p-25f : type == TYPE_BF16 ? 0x1p-134f : 0) ? 0 : product) : x;
        }
        case LINEAR: return a * x + b;
        case HARD_SIGMOID: return between(a * x + b, 0, 1);
        case SQUARE: return x * x;
        case SQRT: return sqrt(x);
        case RECIPROCAL: return 1 / x;
        case FLOOR: return floor(x);
        case CEIL: return ceil(x);
        case SOFTSIGN: return fabs(x) == INFINITY ? copysign(1.0f, x) : x / (1 + fabs(x));
        case LOG: return our_log(x);
        case POW: return signed_power(x, a);
        case EXP: return our_exp(x);
        case TANH: return our_tanh(x);
        case ELU:
        case SELU: return (function == SELU ? b : 1) * (x < 0 ? a * our_expm1(x) : x);
        default: {
            const float small = our_exp(-fabs(x));
            return function == SIGMOID ? (x < 0 ? small : 1) / (1 + small) : (x > 0 ? x : 0) + our_log1p(small);
        }
    }
}
