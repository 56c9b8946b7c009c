// Multiplies by a gain, by way of local memory and a scratch buffer. The fault loses the last element.
__kernel void arguments(__global const float *in, __global float *out, int count, float gain,
                        __local float *staged, __global float *scratch)
{
    const int i = get_global_id(0);
    if (i >= count - FAULT) return;
    staged[get_local_id(0)] = in[i];
    scratch[i] = gain * staged[get_local_id(0)];
    out[i] = scratch[i];
}
