// One step for each output, by the instruction and by the rule. A group is one warp. It takes 16 rows and
// 8 columns of 16 factors each, and 16 x 8 sums.

#include "tensor_cores.h"

__kernel void by_rule(__global const ushort* factors, __global const float* starts, int is_bfloat, __global float* sums) {
    __global const ushort* lines = factors + get_group_id(0) * 24 * 16;
    for (int i = get_local_id(0); i < 128; i += 32) {
        ushort row[16], column[16];
        for (int k = 0; k < 16; k++) row[k] = lines[i / 8 * 16 + k], column[k] = lines[(16 + i % 8) * 16 + k];
        const size_t at = get_group_id(0) * 128 + i;
        sums[at] = portable_step(is_bfloat, row, column, starts[at]);
    }
}

#if HAS_TENSOR_CORES
__kernel void by_instruction(__global const uint* factors, __global const float2* starts, int is_bfloat, __global float2* sums) {
    const int lane = get_local_id(0);
    __global const uint* own = factors + get_group_id(0) * 24 * 8 + lane / 4 * 8 + lane % 4;
    const size_t at = get_group_id(0) * 64 + lane;
    const uint4 a = (uint4)(own[0], own[64], own[4], own[68]);
    const float4 four = warp_step(is_bfloat, a, (uint2)(own[128], own[132]), (float4)(starts[at], starts[at + 32]));
    sums[at] = four.lo, sums[at + 32] = four.hi;
}
#endif
