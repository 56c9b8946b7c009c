#include "common.h"

__kernel void stale_lanes(__global const float *in, __global float *out)
{
    PLACE_IN_BLOCKS;
    if (f < OUTPUT_FEATURE_NUM)
        out[OUT] = in[IN] + 1.0f;
    else if (!FAULT)
        out[OUT] = 0.0f;
}
