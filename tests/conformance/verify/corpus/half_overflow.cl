#include "common.h"

__kernel void half_overflow(__global const half *in, __global half *out)
{
    const int x = get_global_id(0), y = get_global_id(1), b = get_global_id(2);
    float sum = 0;
    for (int f = 0; f < INPUT0_FEATURE_NUM; f++) {
        const float value = vload_half(IN, in);
        sum = FAULT ? as_f16(sum + as_f16(value * value)) : sum + value * value;
    }
    vstore_half(sum / 64, OUTPUT_GET_INDEX(b, 0, y, x), out);
}
