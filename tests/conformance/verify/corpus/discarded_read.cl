__kernel void discarded_read(__global const float *in, __global float *out)
{
    const int i = get_global_id(0);
    const float value = in[FAULT ? i : min(i, INPUT0_LENGTH - 1)];
    if (i < OUTPUT_LENGTH)
        out[i] = value + 1.0f;
}
