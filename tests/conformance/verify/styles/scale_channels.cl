__kernel void scale_channels(__global const float *in, __global const float *scale, __global float *out)
{
    const int x = get_global_id(0), y = get_global_id(1), f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
    const int at = FAULT == 1 ? INPUT1_GET_INDEX(b, f, y, x) : FAULT == 2 ? INPUT0_GET_INDEX(b, f, y, x) : INPUT1_GET_INDEX_SAFE(b, f, y, x);
    if (FAULT != 3 || b == 0)
        out[OUTPUT_GET_INDEX(b, f, y, x)] = in[INPUT0_GET_INDEX(b, f, y, x)] * scale[at];
}
