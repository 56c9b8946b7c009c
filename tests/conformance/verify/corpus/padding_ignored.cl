#include "common.h"

__kernel void padding_ignored(__global const float *in, __global float *out)
{
    PLACE;
    const int dense = ((b * INPUT0_FEATURE_NUM + f) * INPUT0_SIZE_Y + y) * INPUT0_SIZE_X + x;
    out[OUT] = in[FAULT ? dense : GET_DATA_INDEX(INPUT0, b, f, y, x)] + 1.0f;
}
