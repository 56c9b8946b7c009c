#include "common.h"

__kernel void read_past_end(__global const float *in, __global float *out)
{
    PLACE;
    const float next = FAULT || x + 1 < INPUT0_SIZE_X ? in[INPUT0_GET_INDEX(b, f, y, x + 1)] : 0.0f;
    out[OUT] = in[IN] + next;
}
