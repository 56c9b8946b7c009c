__kernel void race(__global const float *in, __global float *out)
{
    __local float staged[8];
    const int i = get_global_id(0), lane = get_local_id(0), mirror = i - lane + 7 - lane;
    staged[7 - lane] = mirror < INPUT0_LENGTH ? in[mirror] : 0.0f;
    if (!FAULT)
        barrier(CLK_LOCAL_MEM_FENCE);
    if (i < OUTPUT_LENGTH)
        out[i] = staged[lane] + 1.0f;
}
