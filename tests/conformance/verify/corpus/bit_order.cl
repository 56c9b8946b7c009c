#include "common.h"

__kernel void bit_order(__global const float *in, __global uint *out)
{
    const int x = get_global_id(0), y = get_global_id(1), words = (OUTPUT_FEATURE_NUM + 31) / 32;
    const int b = get_global_id(2) / words, first = get_global_id(2) % words * 32;
    uint word = 0;
    for (int f = first; f < min(first + 32, OUTPUT_FEATURE_NUM); f++)
        word |= (uint)(in[IN] > 0) << (FAULT ? 31 - f % 32 : f % 32);
    out[OUTPUT_GET_INDEX(b, first, y, x) / 32] = word;
}
