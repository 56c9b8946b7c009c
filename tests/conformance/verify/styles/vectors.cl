__kernel void vectors(__global const float *in, __global float *out, uint count, float step)
{
    const uint i = get_global_id(0) * 4;
    if (FAULT == 1 || i + 4 <= count)
        vstore4(vload4(0, in + i) + step, 0, out + i);
    else if (FAULT != 2)
        for (uint j = i; j < count; j++)
            out[j] = in[j] + step;
    if (FAULT == 3 && i == 0)
        ((__global float *)in)[0] = 0.5f;
}
