// Sets the data and padding of a buffer to one value, and leaves its spare lanes. One work-item per slot.

#include "any_type.h"

__kernel void fill(OUT output, PARAMS) {
    if (get_global_id(0) >= (size_t)SLOTS) return;
    index_t c[MAX_RANK], rest = get_global_id(0);
    UNROLL for (int a = RANK(OUTPUT) - 1; a >= 0; a--) {
        c[a] = MOD(rest, PADDED(a)) - LOWER(a);
        rest = DIV(rest, PADDED(a));
    }
    const ulong bits = upsample((uint)FILL(3) << 16 | (uint)FILL(2), (uint)FILL(1) << 16 | (uint)FILL(0));
    STORE_ANY(OUTPUT, output, AT(OUTPUT, c), bits);
}
