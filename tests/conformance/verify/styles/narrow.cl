__kernel void narrow(__global const float *in, __global half *out)
{
    const size_t i = get_global_id(0);
    const float value = FAULT == 2 ? (isnan(in[i]) ? 0.0f : in[i]) : FAULT == 3 && in[i] == 0 ? 0.0f : in[i];
    if (FAULT == 1)
        vstore_half_rtz(value, i, out);
    else
        vstore_half_rte(value, i, out);
}
