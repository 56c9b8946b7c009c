#include "common.h"

__kernel void wrong_format(__global const float *in, __global float *out)
{
    PLACE;
    const int byxf = ((b * OUTPUT_SIZE_Y + y) * OUTPUT_SIZE_X + x) * OUTPUT_FEATURE_NUM + f;
    out[FAULT ? byxf : OUT] = in[IN] + 1.0f;
}
