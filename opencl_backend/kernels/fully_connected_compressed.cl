// fully_connected with compressed weights, on any layouts. One work-item per output; its sum runs over k,
// ascending.

#include "compressed.h"

__kernel void fully_connected_compressed(
    IN input, IN weights, IN bias, IN weights_qf, IN weights_scale, IN weights_zero_point, OUT output, PARAMS
) {
    OWN_ELEMENT(OUTPUT, c)
    const index_t b = c[0], o = c[1];
    float sum = 0, scale = 0, zero_point = 0;
    // The two operands may split k differently, so each counts for itself.
    index_t from[4] = {b, 0, 0, 0}, at[4] = {o, 0, 0, 0};
    for (index_t group = 0, left = 0; from[1] < EXTENT(INPUT, 1); left--) {
        if (!left) {
            scale = LOAD_REAL(WEIGHTS_SCALE, weights_scale, AT4(WEIGHTS_SCALE, o, group, 0, 0));
            zero_point = zero_point_of(weights_zero_point, o, group, params);
            group++, left = GROUP_SIZE;
        }
        const float weight = (load_code(weights, TYPE(WEIGHTS), AT(WEIGHTS, at)) - zero_point) * scale;
        sum = add_product(sum, LOAD_REAL(INPUT, input, AT(INPUT, from)), round_to(TYPE(INPUT), weight), params);
        if (++from[3] == EXTENT(INPUT, 3) && (from[3] = 0, ++from[2] == EXTENT(INPUT, 2))) from[2] = 0, from[1]++;
        if (++at[3] == EXTENT(WEIGHTS, 3) && (at[3] = 0, ++at[2] == EXTENT(WEIGHTS, 2))) at[2] = 0, at[1]++;
    }
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), finish_float(sum, bias_of(bias, o, params), params));
}
