__kernel void partial_block(__global const float *in, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1), b = get_global_id(2);
    for (int block = 0; block < (INPUT0_FEATURE_NUM + (FAULT ? 0 : 15)) / 16; block++)
        vstore16(fmax(vload16(0, in + INPUT0_GET_INDEX(b, block * 16, y, x)), 0.0f), 0,
                 out + OUTPUT_GET_INDEX(b, block * 16, y, x));
}
