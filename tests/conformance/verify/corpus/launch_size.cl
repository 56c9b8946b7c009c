#include "common.h"

__kernel void launch_size(__global const float *in, __global float *out)
{
    PLACE;
    if (x < OUTPUT_SIZE_X && y < OUTPUT_SIZE_Y)
        out[OUT] = in[IN] + 1.0f;
}
