// scale on any layouts. One work-item per element. Without a bias it adds -0, which changes nothing.

#include "operands.h"

__kernel void scale_general(IN input, IN scale, IN bias, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    BROADCAST_REAL(SCALE, scale, c, factor, 1)
    BROADCAST_REAL(BIAS, bias, c, term, -0.0f)
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), LOAD_REAL(INPUT, input, AT(INPUT, c)) * factor + term);
}
