// eltwise on any layouts and types. One work-item per output element, and one launch for each input after
// the first. Between launches the result waits in `partial`, as f32 or i64.

#include "eltwise.h"
#include "operands.h"

__kernel void eltwise_general(IN left, IN right, OUT output, __global ulong* partial, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    BROADCAST_AT(LEFT, c, left_at)
    BROADCAST_AT(RIGHT, c, right_at)
    const int working = IS_REAL ? TYPE_F32 : TYPE_I64, type = IS_FIRST ? TYPE(LEFT) : working;
    const ulong a = IS_FIRST ? LOAD_BITS(LEFT, left, left_at) : partial[get_global_id(0)];
    const ulong b = LOAD_BITS(RIGHT, right, right_at);
    const ulong result =
        IS_REAL ? as_uint(combine_reals(MODE, LEFT_FACTOR * bits_to_float(type, a), RIGHT_FACTOR * bits_to_float(TYPE(RIGHT), b)))
                : as_ulong(combine_wholes(MODE, bits_to_long(type, a), bits_to_long(TYPE(RIGHT), b)));
    if (IS_LAST) STORE_BITS(OUTPUT, output, AT(OUTPUT, c), convert_bits(working, TYPE(OUTPUT), result));
    else partial[get_global_id(0)] = result;
}
