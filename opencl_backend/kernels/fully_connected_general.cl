// fully_connected on any layouts and types. One work-item per output; its sum runs over f, y, x, ascending.

#include "weighted.h"

__kernel void fully_connected_general(IN input, IN weights, IN bias, IN weights_qf, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const index_t b = c[0], o = c[1];
    sum_t sum = {0, 0};
    // The two operands may split k differently, so each counts for itself.
    index_t from[4] = {b, 0, 0, 0}, at[4] = {o, 0, 0, 0};
    while (from[1] < EXTENT(INPUT, 1)) {
        const float value = LOAD_FLOAT(INPUT, input, AT(INPUT, from));
        add_term(&sum, value, LOAD_FLOAT(WEIGHTS, weights, AT(WEIGHTS, at)), params);
        if (++from[3] == EXTENT(INPUT, 3) && (from[3] = 0, ++from[2] == EXTENT(INPUT, 2))) from[2] = 0, from[1]++;
        if (++at[3] == EXTENT(WEIGHTS, 3) && (at[3] = 0, ++at[2] == EXTENT(WEIGHTS, 2))) at[2] = 0, at[1]++;
    }
    const index_t offset = AT(OUTPUT, c);
    if (is_float(TYPE(INPUT))) {
        STORE_REAL(OUTPUT, output, offset, finish_float(sum.real, bias_of(bias, o, params), params));
        return;
    }
    float scaled = (float)as_int(sum.whole) * weights_factor(weights_qf, o, params) * INPUT_QF;
    if (PRESENT(BIAS)) scaled += LOAD_FLOAT(BIAS, bias, AT4(BIAS, 0, o, 0, 0));
    const float stored = bits_to_float(TYPE(OUTPUT), quantise(scaled * OUTPUT_QF, params));
    output[offset] = quantise(activate(TYPE_F32, stored, params), params);
}
