#include "include/include_all.cl"
#include <gains.h>

typedef struct { uint b, f, y, x; } place;
enum { TABLE_SIZE = 3 };

inline place FUNC(locate)(void)
{
    place p = {get_global_id(2) / OUTPUT_FEATURE_NUM, get_global_id(2) % OUTPUT_FEATURE_NUM, get_global_id(1), get_global_id(0)};
    return p;
}

KERNEL(any_name)(const __global UNIT_TYPE *input, __global UNIT_TYPE *output)
{
    const place p = FUNC_CALL(locate)();
    uint from = GET_DATA_INDEX(INPUT0, p.b, p.f, p.y, p.x), to = GET_DATA_INDEX(OUTPUT, p.b, p.f, p.y, p.x);
#if FAULT == 1
    from += INPUT0_OFFSET;
#elif FAULT == 2
    to -= OUTPUT_OFFSET;
#elif FAULT == 3
    from = INPUT0_OFFSET + p.b * INPUT0_BATCH_PITCH + p.f * INPUT0_FEATURE_PITCH + p.y * INPUT0_SIZE_X + p.x;
#elif FAULT == 4
    from = GET_DATA_INDEX(INPUT0, p.b, p.f, p.x, p.y);
#elif FAULT == 5
    to = from;
#elif FAULT == 6
    from += 3 * INPUT0_OFFSET;
#endif
    output[to] = ACTIVATION(input[from] * GAINS[(p.f + (FAULT == 7)) % TABLE_SIZE], ACTIVATION_PARAMS);
}
