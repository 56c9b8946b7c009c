// activation on any layouts. One work-item per element.

#include "activation.h"
#include "operands.h"

INLINE long activate_whole(int function, long x, long a, long b) {
    const long negative = as_long(-(ulong)x);
    switch (function) {
        case RELU: return max(x, 0L);
        case CLAMP: return max(min(x, b), a);
        case ABS: return x < 0 ? negative : x;
        case NEGATIVE: return negative;
        case NEGATION: return x == 0;
        default: return (x > 0) - (x < 0);
    }
}

__kernel void activation_general(IN input, IN slope, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const int type = TYPE(INPUT);
    const index_t from = AT(INPUT, c), to = AT(OUTPUT, c);
    if (is_float(type)) {
        BROADCAST_REAL(SLOPE, slope, c, first, PARAMETER_A)
        const float a = round_to(type, first), b = round_to(type, PARAMETER_B);
        STORE_REAL(OUTPUT, output, to, activate_real(FUNCTION, type, LOAD_REAL(INPUT, input, from), a, b));
    } else {
        const long a = bits_to_long(type, float_to_bits(type, PARAMETER_A));
        const long b = bits_to_long(type, float_to_bits(type, PARAMETER_B));
        STORE_LONG(OUTPUT, output, to, activate_whole(FUNCTION, LOAD_LONG(INPUT, input, from), a, b));
    }
}
