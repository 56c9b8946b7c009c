#include "common.h"

__kernel void mid_block(__global const float *in, __global float *out)
{
    PLACE;
    const int before = INPUT0_PAD_BEFORE_FEATURE_NUM, plane = INPUT0_SIZE_Y * INPUT0_SIZE_X;
    const int blocks = (before + INPUT0_FEATURE_NUM + INPUT0_PAD_AFTER_FEATURE_NUM + 15) / 16;
    const int block = FAULT ? before / 16 + f / 16 : (before + f) / 16, lane = (FAULT ? f : before + f) % 16;
    out[OUT] = in[((b * blocks + block) * plane + y * INPUT0_SIZE_X + x) * 16 + lane] + 1.0f;
}
