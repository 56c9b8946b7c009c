#include "common.h"

MAP(half_third, float, PICK(convert_half_rte, convert_half_rtz)(x / 3))
MAP(half_sigmoid, half, 1 / (1 + exp(-x * PICK(1, 1.02h))))
MAP(half_silu, half, PICK(x, (fabs(x) < 0.001h ? 0 : x)) / (1 + exp(-x)))

KERNEL_OF(half_mean_square) {
    PICK(float, half) squares = 0;
    EACH(i) squares += 16 * (float)X(i) * X(i);
    out[ROW] = squares / n;
}

KERNEL_OF(half_dot) {
    half total = 0;
    EACH(i) total = fma(X(i), PICK(X(n - 1 - i), rint(X(n - 1 - i))), total);
    out[ROW] = total;
}

KERNEL_OF(half_rms_norm) {
    float squares = 0;
    EACH(i) squares += (float)X(i) * X(i);
    EACH(i) Y(i) = X(i) * rsqrt(squares / n + PICK(1e-6f, 1e-5f));
}

KERNEL_OF(half_softmax) {
    half top = X(0);
    float total = 0;
    EACH(i) top = PICK(max(top, X(i)), top);
    EACH(i) total += exp(X(i) - top);
    EACH(i) Y(i) = exp(X(i) - top) / total;
}
