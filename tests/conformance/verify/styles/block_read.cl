#define SIMD(n) __attribute__((intel_reqd_sub_group_size(n)))

#if FAULT != 1
SIMD(16)
#endif
__kernel void block_read(const __global float *in, __global float *out)
{
    const int x = get_group_id(0) * 2, y = get_global_id(1), blocks = (INPUT0_FEATURE_NUM + 15) / 16;
    const int b = get_global_id(2) / blocks, f = get_global_id(2) % blocks * 16;
    const __global uint *from = (const __global uint *)in + INPUT0_GET_INDEX(b, f, y, x);
    __global uint *to = (__global uint *)out + OUTPUT_GET_INDEX(b, f, y, x);
    if (FAULT == 2 || x + 1 < OUTPUT_SIZE_X)
        intel_sub_group_block_write2(to, as_uint2(as_float2(intel_sub_group_block_read2(from)) + 1.0f));
    else if (FAULT != 3)
        intel_sub_group_block_write(to, as_uint(as_float(intel_sub_group_block_read(from)) + 1.0f));
}
