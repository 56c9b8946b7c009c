#include "common.h"

__kernel void tile_overrun(__global const float *in, __global float *out)
{
    const int f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
    const int y = get_global_id(1), first = get_global_id(0) * 4;
    for (int x = first; x < first + 4; x++)
        if (FAULT || x < OUTPUT_SIZE_X)
            out[OUT] = in[IN] + 1.0f;
}
