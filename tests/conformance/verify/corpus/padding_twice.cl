#include "common.h"

__kernel void padding_twice(__global const float *in, __global float *out)
{
    PLACE;
    out[OUT] = in[INPUT0_GET_INDEX(b, f + FAULT * INPUT0_PAD_BEFORE_FEATURE_NUM, y, x)] + 1.0f;
}
