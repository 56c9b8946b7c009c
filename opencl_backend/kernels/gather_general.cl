// gather between any layouts of one type. One work-item per output element.
// GATHERED is the input's shape with one entry on AXIS for each index; the output has its C order.

#include "clref.h"

__kernel void gather_general(IN input, IN indices, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    index_t flat = 0, from[MAX_RANK], at[MAX_RANK];
    UNROLL for (int a = 0; a < RANK(OUTPUT); a++) flat = flat * EXTENT(OUTPUT, a) + c[a];
    UNROLL for (int a = RANK(INPUT) - 1; a >= 0; a--) from[a] = MOD(flat, GATHERED(a)), flat = DIV(flat, GATHERED(a));
    flat = from[AXIS];
    UNROLL for (int a = RANK(INDICES) - 1; a >= 0; a--)
        at[a] = MOD(flat, EXTENT(INDICES, a)), flat = DIV(flat, EXTENT(INDICES, a));
    const long index = as_long(convert_bits(TYPE(INDICES), TYPE_I64, LOAD_BITS(INDICES, indices, AT(INDICES, at))));
    const long extent = EXTENT(INPUT, AXIS);
    ulong bits = 0;
    if (index >= -extent && index < extent) {
        from[AXIS] = index < 0 ? index + extent : index;
        bits = LOAD_BITS(INPUT, input, AT(INPUT, from));
    }
    STORE_BITS(OUTPUT, output, AT(OUTPUT, c), bits);
}
