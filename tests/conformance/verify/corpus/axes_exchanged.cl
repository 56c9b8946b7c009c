#include "common.h"

__kernel void axes_exchanged(__global const float *in, __global float *out)
{
    PLACE;
    const int pixel = FAULT ? x * INPUT0_SIZE_Y + y : y * INPUT0_SIZE_X + x;
    out[OUT] = in[b * INPUT0_BATCH_PITCH + f * INPUT0_FEATURE_PITCH + pixel] + 1.0f;
}
