#include "../corpus/common.h"

__kernel void dense(__global const half *in, __global const half *weights, __global half *out)
{
    const int o = get_global_id(0), b = get_global_id(1);
    float sum = 0;
    for (int i = 0; i < INPUT0_FEATURE_NUM; i++) {
        const int tap = FAULT == 2 ? i * FILTER_OFM_NUM + o : FILTER_GET_INDEX(o, i, 0, 0);
        sum += vload_half(INPUT0_GET_INDEX(b, i, 0, 0), in) * vload_half(tap, weights);
        sum = FAULT == 1 ? as_f16(sum) : sum;
    }
    vstore_half(sum, OUTPUT_GET_INDEX(b, o, 0, 0), out);
}
