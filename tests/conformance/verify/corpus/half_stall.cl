#include "common.h"

__kernel void half_stall(__global const half *in, __global half *out)
{
    const int x = get_global_id(0), y = get_global_id(1), b = get_global_id(2);
    float sum = 0;
    for (int f = 0; f < INPUT0_FEATURE_NUM; f++)
        sum = FAULT ? as_f16(sum + vload_half(IN, in)) : sum + vload_half(IN, in);
    vstore_half(sum, OUTPUT_GET_INDEX(b, 0, y, x), out);
}
