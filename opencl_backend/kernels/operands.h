// Operands that are broadcast: an axis whose extent is 1 stays at 0.

#include "clref.h"

// Declares `offset` as that of the element of T which serves the output coordinate c.
#define BROADCAST_AT(T, c, offset)                                                        \
    index_t offset;                                                                       \
    {                                                                                     \
        index_t at[MAX_RANK];                                                             \
        UNROLL for (int a = 0; a < RANK(T); a++) at[a] = EXTENT(T, a) == 1 ? 0 : c[a];    \
        offset = AT(T, at);                                                               \
    }

// Declares `value` as that element of a tensor of floats, or as `absent` if there is no such tensor.
#define BROADCAST_REAL(T, buffer, c, value, absent) \
    float value = absent;                           \
    if (PRESENT(T)) {                               \
        BROADCAST_AT(T, c, offset)                  \
        value = LOAD_REAL(T, buffer, offset);       \
    }
