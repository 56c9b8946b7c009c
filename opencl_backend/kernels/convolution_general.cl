// convolution on any layouts and types. One work-item per output; its sum runs over c, y, x, ascending.
// A tap off the input multiplies by zero instead of being skipped, so an infinite weight there gives NaN.

#include "weighted.h"

__kernel void convolution_general(IN input, IN weights, IN bias, IN weights_qf, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const index_t o = c[1], channels = EXTENT(WEIGHTS, 1);
    const index_t first_feature = DIV(o, DIV(EXTENT(OUTPUT, 1), GROUPS)) * channels;
    sum_t sum = {0, 0};
    for (index_t channel = 0; channel < channels; channel++)
        for (index_t j = 0; j < EXTENT(WEIGHTS, 2); j++)
            for (index_t i = 0; i < EXTENT(WEIGHTS, 3); i++) {
                const index_t y = ORIGIN(0) + c[2] * STRIDE(0) + j * DILATION(0);
                const index_t x = ORIGIN(1) + c[3] * STRIDE(1) + i * DILATION(1);
                float value = 0;
                if (y >= 0 && y < EXTENT(INPUT, 2) && x >= 0 && x < EXTENT(INPUT, 3))
                    value = LOAD_FLOAT(INPUT, input, AT4(INPUT, c[0], first_feature + channel, y, x));
                add_term(&sum, value, LOAD_FLOAT(WEIGHTS, weights, AT4(WEIGHTS, o, channel, j, i)), params);
            }
    const index_t offset = AT(OUTPUT, c);
    if (is_float(TYPE(INPUT))) {
        STORE_REAL(OUTPUT, output, offset, finish_float(sum.real, bias_of(bias, o, params), params));
        return;
    }
    const uint bias_bits = PRESENT(BIAS) ? ((__global const uint*)bias)[AT4(BIAS, 0, o, 0, 0)] : 0;
    if (TYPE(BIAS) == TYPE_I32) sum.whole += bias_bits;
    float scaled = (float)as_int(sum.whole) * (weights_factor(weights_qf, o, params) * INPUT_QF);
    if (TYPE(BIAS) == TYPE_F32) scaled += as_float(bias_bits);
    output[offset] = quantise(activate(TYPE_F32, scaled, params) * OUTPUT_QF, params);
}
