// reorder between equal dense layouts. One work-item per element.

#include "clref.h"

__kernel void reorder_copy(IN input, IN mean, OUT output, PARAMS) {
    const index_t i = get_global_id(0);
    if (i < ELEMENTS) STORE_BITS(OUTPUT, output, i, LOAD_BITS(INPUT, input, i));
}
