#include "common.h"

__kernel void dirty_lanes(__global const float *in, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1), b = get_global_id(2);
    float sum = 0;
    for (int f = 0; f < (INPUT0_FEATURE_NUM + 15) / 16 * 16; f++) {
        const int is_data = f < INPUT0_FEATURE_NUM;
        sum += FAULT ? in[IN] * is_data : is_data ? in[IN] : 0.0f;
    }
    out[OUTPUT_GET_INDEX(b, 0, y, x)] = sum;
}
