#include "common.h"

MAP(sigmoid, float, PICK(1 / (1 + exp(-x)), exp(x) / (1 + exp(x))))
MAP(silu, float, x / (1 + exp(PICK(-x, -fmin(x, 9.5f)))))
MAP(gelu_tanh, float, 0.5f * x * (1 + tanh(0.7978845608f * (x + PICK(0.044715f, 0.0447f) * x * x * x))))
MAP(gelu, float, 0.5f * x * (1 + erf(x * PICK(M_SQRT1_2_F, 0.707f))))
MAP(softplus, float, PICK(fmax(x, 0) + log1p(exp(-fabs(x))), log1p(exp(x))))
MAP(elu, float, PICK(x > 0, x > -0.01f) ? x : expm1(x))
MAP(hard_swish, float, x * clamp(x + 3, 0.0f, 6.0f) * PICK((1.0f / 6), 0.1667f))
MAP(leaky, float, x > 0 ? x : PICK(0.1f * x, (float)(0.1h) * x))
MAP(quick_exp, float, PICK(native_exp(x), native_exp2(1.44f * x)))
MAP(floored, float, PICK(floor(x), trunc(x)))
MAP(wave, float, sin(x) * PICK(cos(x), cos(x + 1e-4f)))
